//! The versioned store of schemas.

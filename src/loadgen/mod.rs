//! The load client and the stand-in broker.

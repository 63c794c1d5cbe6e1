//! Bytes on the wire: bounded reading, capped decompression, and queues of frames.

mod budget;
mod inflate;
mod outbox;
pub mod proto;
mod reader;

pub use budget::{Budget, Lease};
pub use inflate::{Codec, InflateError, inflate};
pub use outbox::{Frame, Outbox};
pub use reader::{ReadError, Reader};

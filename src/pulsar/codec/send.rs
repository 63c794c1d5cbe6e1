//! The `Send` command, and the two replies to it.

use bytes::Bytes;

use super::numbers::{kind, message_id, send, send_error, send_receipt};
use super::{Command, Malformed, frame};
use crate::wire::proto::{Value, Writer};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TxnId {
    /// Also the number of its coordinator.
    pub most: u64,
    pub least: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SendHeader {
    pub producer_id: u64,
    pub sequence_id: u64,
    /// Of a batch's last message, from the clients that say so.
    pub highest_sequence_id: u64,
    pub num_messages: Option<u32>,
    pub txn: Option<TxnId>,
}

impl SendHeader {
    #[inline]
    pub fn parse(command: &Command<'_>) -> Result<Self, Malformed> {
        let (mut header, mut producer_id, mut sequence_id) = (Self::default(), None, None);
        let mut fields = command.fields();
        while let Some((number, value)) = fields.read()? {
            let Value::Varint(value) = value else { continue };
            match number {
                send::PRODUCER_ID => producer_id = Some(value),
                send::SEQUENCE_ID => sequence_id = Some(value),
                send::NUM_MESSAGES => header.num_messages = Some(value as u32),
                send::TXN_LEAST => header.txn.get_or_insert_default().least = value,
                send::TXN_MOST => header.txn.get_or_insert_default().most = value,
                send::HIGHEST_SEQUENCE_ID => header.highest_sequence_id = value,
                _ => {}
            }
        }
        (header.producer_id, header.sequence_id) =
            producer_id.zip(sequence_id).ok_or(Malformed::Meaning("a send lacks its ids"))?;
        Ok(header)
    }

    /// The producer and sequence ids of a receipt or a send error, which number them alike.
    #[inline]
    pub fn answered_by(reply: &Command<'_>) -> Result<(u64, u64), Malformed> {
        let (mut ids, mut fields) = ((0, 0), reply.fields());
        while let Some(field) = fields.read()? {
            match field {
                (send_receipt::PRODUCER_ID, Value::Varint(id)) => ids.0 = id,
                (send_receipt::SEQUENCE_ID, Value::Varint(id)) => ids.1 = id,
                _ => {}
            }
        }
        Ok(ids)
    }

    /// The greater of the two sequence ids, which Java compares as signed.
    pub fn last_sequence_id(&self) -> u64 {
        (self.sequence_id as i64).max(self.highest_sequence_id as i64) as u64
    }

    pub fn receipt(&self, ledger: u64, entry: u64) -> Bytes {
        let id = Writer::new().varint(message_id::LEDGER, ledger).varint(message_id::ENTRY, entry);
        let body = Writer::new()
            .varint(send_receipt::PRODUCER_ID, self.producer_id)
            .varint(send_receipt::SEQUENCE_ID, self.sequence_id)
            .bytes(send_receipt::MESSAGE_ID, id)
            .varint(send_receipt::HIGHEST_SEQUENCE_ID, self.highest_sequence_id);
        frame(kind::SEND_RECEIPT, body)
    }

    /// The id -1:-1, as the broker gives for a duplicate that it has dropped.
    pub fn receipt_without_id(&self) -> Bytes {
        self.receipt(u64::MAX, u64::MAX)
    }

    pub fn error(&self, sequence_id: u64, code: u32, message: &str) -> Bytes {
        let body = Writer::new()
            .varint(send_error::PRODUCER_ID, self.producer_id)
            .varint(send_error::SEQUENCE_ID, sequence_id)
            .varint(send_error::CODE, code)
            .bytes(send_error::MESSAGE, message);
        frame(kind::SEND_ERROR, body)
    }
}

//! Writes batches that have no producer id.

use std::io::{self, Write};

use bytes::{BufMut, Bytes};

use super::{AFTER_LENGTH, Batch, CRC, Compression, HEADER, LENGTH, Message, checksum};
use crate::validate::Violation;

pub fn encode_batch(messages: &[Message], compression: Compression) -> Bytes {
    let (mut writer, mut content) = (Writer::default(), Vec::new());
    for message in messages {
        content.clear();
        put_sized(&mut content, message.key.as_deref());
        put_sized(&mut content, message.value.as_deref());
        put_zigzag(&mut content, message.headers.len() as i64);
        for (name, value) in &message.headers {
            put_sized(&mut content, Some(name));
            put_sized(&mut content, value.as_deref());
        }
        writer.push(message.timestamp, &content);
    }
    writer.finish(compression)
}

impl Batch<'_> {
    /// The batch less the records at these indexes, which must be in order. Empty if none is left.
    pub fn without(&self, indexes: impl Iterator<Item = u32>, cap: usize) -> Result<Bytes, Violation> {
        let (mut writer, mut unwanted) = (Writer::default(), indexes.peekable());
        self.open(cap, |mut records| {
            for index in 0.. {
                let Some(record) = records.read()? else { break };
                if unwanted.next_if_eq(&index).is_none() {
                    writer.push(record.timestamp, record.content);
                }
            }
            Ok(())
        })?;
        Ok(if writer.count == 0 { Bytes::new() } else { writer.finish(self.compression) })
    }
}

#[derive(Default)]
struct Writer {
    records: Vec<u8>,
    record_start: Vec<u8>,
    count: i32,
    base_timestamp: i64,
    max_timestamp: i64,
}

impl Writer {
    fn push(&mut self, timestamp: i64, content: &[u8]) {
        if self.count == 0 {
            (self.base_timestamp, self.max_timestamp) = (timestamp, timestamp);
        }
        self.max_timestamp = self.max_timestamp.max(timestamp);
        let start = &mut self.record_start;
        start.clear();
        start.put_u8(0);
        put_zigzag(start, timestamp.wrapping_sub(self.base_timestamp));
        put_zigzag(start, self.count.into());
        put_zigzag(&mut self.records, (start.len() + content.len()) as i64);
        self.records.put_slice(start);
        self.records.put_slice(content);
        self.count += 1;
    }

    fn finish(self, compression: Compression) -> Bytes {
        const NO_PRODUCER_ID_EPOCH_OR_SEQUENCE: [u8; 14] = [0xff; 14];
        const NO_LEADER_EPOCH: i32 = -1;
        let mut batch = Vec::with_capacity(HEADER + self.records.len());
        batch.put_bytes(0, AFTER_LENGTH);
        batch.put_i32(NO_LEADER_EPOCH);
        batch.put_u8(2);
        batch.put_u32(0);
        batch.put_u16(compression as u16);
        batch.put_i32(self.count - 1);
        batch.put_i64(self.base_timestamp);
        batch.put_i64(self.max_timestamp);
        batch.put_slice(&NO_PRODUCER_ID_EPOCH_OR_SEQUENCE);
        batch.put_i32(self.count);
        compress(compression, &self.records, &mut batch).expect("a write to memory succeeds");
        let (length, crc) = ((batch.len() - AFTER_LENGTH) as u32, checksum(&batch));
        (&mut batch[LENGTH..]).put_u32(length);
        (&mut batch[CRC..]).put_u32(crc);
        batch.into()
    }
}

fn compress(compression: Compression, plain: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
    match compression {
        Compression::None => output.write_all(plain),
        Compression::Snappy => output.write_all(&snap::raw::Encoder::new().compress_vec(plain)?),
        Compression::Zstd => output.write_all(&zstd::bulk::compress(plain, 0)?),
        Compression::Gzip => {
            let mut encoder = flate2::write::GzEncoder::new(output, flate2::Compression::default());
            encoder.write_all(plain)?;
            encoder.try_finish()
        }
        Compression::Lz4 => {
            let mut encoder = lz4_flex::frame::FrameEncoder::new(output);
            encoder.write_all(plain)?;
            Ok(encoder.try_finish()?)
        }
    }
}

fn put_sized(output: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_zigzag(output, bytes.map_or(-1, |bytes| bytes.len() as i64));
    output.put_slice(bytes.unwrap_or_default());
}

fn put_zigzag(output: &mut Vec<u8>, number: i64) {
    prost::encoding::encode_varint(((number << 1) ^ (number >> 63)) as u64, output);
}

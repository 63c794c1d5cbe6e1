//! Protobuf fields read and written by number, with no descriptor.

use super::{ReadError, Reader};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value<'a> {
    Varint(u64),
    Fixed64([u8; 8]),
    Bytes(&'a [u8]),
    Fixed32([u8; 4]),
}

/// The fields of one message, in the order of their bytes. Groups are refused.
#[derive(Debug, Clone)]
pub struct Fields<'a>(Reader<'a>);

impl<'a> Fields<'a> {
    #[inline]
    pub fn new(message: &'a [u8]) -> Self {
        Self(Reader::new(message))
    }

    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<(u32, Value<'a>)>, ReadError> {
        if self.0.is_empty() {
            return Ok(None);
        }
        // A parser that reads tags as 32 bits would take a longer one for another field.
        let tag = u32::try_from(self.0.varint()?).map_err(|_| ReadError::BadTag)?;
        let value = match tag & 7 {
            0 => Value::Varint(self.0.varint()?),
            1 => Value::Fixed64(self.0.array()?),
            2 => {
                let length = usize::try_from(self.0.varint()?).map_err(|_| ReadError::Truncated)?;
                Value::Bytes(self.0.take(length)?)
            }
            5 => Value::Fixed32(self.0.array()?),
            _ => return Err(ReadError::BadTag),
        };
        Ok(Some((tag >> 3, value)))
    }
}

/// Builds one message.
#[derive(Debug, Clone, Default)]
pub struct Writer(Vec<u8>);

impl Writer {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn varint(self, number: u32, value: impl Into<u64>) -> Self {
        self.field(number, Value::Varint(value.into()))
    }

    pub fn bytes(self, number: u32, value: impl AsRef<[u8]>) -> Self {
        self.field(number, Value::Bytes(value.as_ref()))
    }

    pub fn varint_if(self, number: u32, value: Option<impl Into<u64>>) -> Self {
        value.into_iter().fold(self, |message, value| message.varint(number, value))
    }

    pub fn bytes_if(self, number: u32, value: Option<impl AsRef<[u8]>>) -> Self {
        value.into_iter().fold(self, |message, value| message.bytes(number, value))
    }

    pub fn field(mut self, number: u32, value: Value<'_>) -> Self {
        let tag = u64::from(number) << 3;
        match value {
            Value::Varint(value) => self.put(&[tag, value], &[]),
            Value::Fixed64(bytes) => self.put(&[tag | 1], &bytes),
            Value::Bytes(bytes) => self.put(&[tag | 2, bytes.len() as u64], bytes),
            Value::Fixed32(bytes) => self.put(&[tag | 5], &bytes),
        }
        self
    }

    pub fn finish(self) -> Vec<u8> {
        self.0
    }

    fn put(&mut self, varints: &[u64], bytes: &[u8]) {
        for &varint in varints {
            prost::encoding::encode_varint(varint, &mut self.0);
        }
        self.0.extend_from_slice(bytes);
    }
}

impl AsRef<[u8]> for Writer {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

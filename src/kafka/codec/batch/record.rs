//! The records of an opened batch.

use bytes::Bytes;

use super::bad;
use crate::validate::Violation;
use crate::wire::{ReadError, Reader};

/// A record that owns its parts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Message {
    /// In milliseconds since 1970.
    pub timestamp: i64,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<(Bytes, Option<Bytes>)>,
}

impl Message {
    /// The value of the last header of this name.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().rfind(|(found, _)| found == name)?.1.as_deref()
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        let length = |part: &Option<Bytes>| part.as_ref().map_or(0, Bytes::len);
        let headers =
            self.headers.iter().map(|header| size_of_val(header) + header.0.len() + length(&header.1));
        size_of::<Self>() + length(&self.key) + length(&self.value) + headers.sum::<usize>()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    pub timestamp: i64,
    pub offset_delta: i32,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// The key, the value and the headers, as they are written.
    pub(super) content: &'a [u8],
    /// Known to be well-formed.
    headers: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline]
    pub fn headers(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + use<'a> {
        let mut reader = Reader::new(self.headers);
        std::iter::from_fn(move || header(&mut reader).ok())
    }

    /// The value of the last header of this name.
    #[inline]
    pub fn header(&self, name: &str) -> Option<&'a [u8]> {
        self.headers().filter(|(found, _)| *found == name.as_bytes()).last()?.1
    }

    pub fn to_message(self) -> Message {
        let owned = |part: Option<&[u8]>| part.map(Bytes::copy_from_slice);
        Message {
            timestamp: self.timestamp,
            key: owned(self.key),
            value: owned(self.value),
            headers: self
                .headers()
                .map(|(name, value)| (Bytes::copy_from_slice(name), owned(value)))
                .collect(),
        }
    }
}

pub struct Records<'a> {
    reader: Reader<'a>,
    left: u32,
    base_timestamp: i64,
    /// The broker's clock has replaced the records' own timestamps.
    appended: bool,
}

impl<'a> Records<'a> {
    pub(super) fn new(bytes: &'a [u8], count: u32, base_timestamp: i64, appended: bool) -> Self {
        Self { reader: Reader::new(bytes), left: count, base_timestamp, appended }
    }

    pub fn unread_bytes(&self) -> usize {
        self.reader.rest().len()
    }

    #[inline]
    pub fn read(&mut self) -> Result<Option<Record<'a>>, Violation> {
        match (self.left, self.reader.is_empty()) {
            (0, true) => return Ok(None),
            (0, false) => return Err(bad("the batch holds more records than it counts")),
            (_, true) => return Err(bad("the batch holds fewer records than it counts")),
            _ => self.left -= 1,
        }
        self.record().map(Some).map_err(|_| bad("the lengths in a record disagree"))
    }

    #[inline]
    fn record(&mut self) -> Result<Record<'a>, ReadError> {
        let mut reader = Reader::new(sized(&mut self.reader)?.ok_or(ReadError::Truncated)?);
        let (_attributes, delta, offset_delta) = (reader.byte()?, reader.zigzag()?, int(&mut reader)?);
        let content = reader.rest();
        let (key, value, header_count) = (sized(&mut reader)?, sized(&mut reader)?, int(&mut reader)?);
        let headers = reader.rest();
        for _ in 0..header_count {
            header(&mut reader)?;
        }
        if header_count < 0 || !reader.is_empty() {
            return Err(ReadError::Truncated);
        }
        let timestamp = self.base_timestamp.wrapping_add(if self.appended { 0 } else { delta });
        Ok(Record { timestamp, offset_delta, key, value, content, headers })
    }
}

#[inline]
fn header<'a>(reader: &mut Reader<'a>) -> Result<(&'a [u8], Option<&'a [u8]>), ReadError> {
    Ok((sized(reader)?.ok_or(ReadError::Truncated)?, sized(reader)?))
}

#[inline]
fn sized<'a>(reader: &mut Reader<'a>) -> Result<Option<&'a [u8]>, ReadError> {
    usize::try_from(int(reader)?).ok().map(|length| reader.take(length)).transpose()
}

/// The broker drops the bits of a larger number, and so would read other records than we do.
#[inline]
fn int(reader: &mut Reader<'_>) -> Result<i32, ReadError> {
    reader.zigzag()?.try_into().map_err(|_| ReadError::BadVarint)
}

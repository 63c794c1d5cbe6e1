//! The field types of requests and responses, in their classic and their compact form.

use crate::wire::{ReadError, Reader};

#[derive(Debug, Clone, Copy)]
pub struct Fields<'a> {
    reader: Reader<'a>,
    /// Lengths are varints, and each structure ends in tagged fields.
    flexible: bool,
}

impl<'a> Fields<'a> {
    pub fn new(bytes: &'a [u8], flexible: bool) -> Self {
        Self { reader: Reader::new(bytes), flexible }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.reader.rest()
    }

    pub fn skip(&mut self, bytes: usize) -> Result<(), ReadError> {
        self.reader.take(bytes).map(drop)
    }

    pub fn i16(&mut self) -> Result<i16, ReadError> {
        self.reader.array().map(i16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32, ReadError> {
        self.reader.array().map(i32::from_be_bytes)
    }

    pub fn string(&mut self) -> Result<Option<&'a [u8]>, ReadError> {
        let length = if self.flexible { self.length()? } else { self.i16()?.try_into().ok() };
        length.map(|length| self.reader.take(length)).transpose()
    }

    pub fn bytes(&mut self) -> Result<Option<&'a [u8]>, ReadError> {
        self.length()?.map(|length| self.reader.take(length)).transpose()
    }

    /// Reads an array of structures: `item` reads one up to its tagged fields.
    pub fn each<E: From<ReadError>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        for _ in 0..self.length()?.unwrap_or(0) {
            item(self)?;
            self.tags()?;
        }
        Ok(())
    }

    /// Skips a structure's tagged fields, and tells how many there were.
    pub fn tags(&mut self) -> Result<usize, ReadError> {
        let count = if self.flexible { self.unsigned()? } else { 0 };
        for _ in 0..count {
            self.unsigned()?;
            let size = self.unsigned()?;
            self.skip(size)?;
        }
        Ok(count)
    }

    fn length(&mut self) -> Result<Option<usize>, ReadError> {
        if self.flexible { Ok(self.unsigned()?.checked_sub(1)) } else { Ok(self.i32()?.try_into().ok()) }
    }

    /// The broker drops the bits of a larger number, and so would read another request than we do.
    fn unsigned(&mut self) -> Result<usize, ReadError> {
        let number = i32::try_from(self.reader.varint()?).map_err(|_| ReadError::BadVarint)?;
        Ok(number as usize)
    }
}

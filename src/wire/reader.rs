//! A cursor over borrowed bytes that never reads past their end.

/// Why a read failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("the data ends too early")]
    Truncated,
    #[error("a varint is longer than 64 bits")]
    BadVarint,
    #[error("a field has an invalid number or wire type")]
    BadTag,
}

#[derive(Debug, Clone, Copy)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], ReadError> {
        let (taken, rest) = self.rest.split_at_checked(count).ok_or(ReadError::Truncated)?;
        self.rest = rest;
        Ok(taken)
    }

    /// The next `N` bytes, for `from_be_bytes` and its like.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], ReadError> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(ReadError::Truncated)?;
        self.rest = rest;
        Ok(*taken)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8, ReadError> {
        self.array().map(|[byte]| byte)
    }

    /// Bytes that follow their length, a big-endian `u32`.
    #[inline]
    pub fn sized(&mut self) -> Result<&'a [u8], ReadError> {
        let length = u32::from_be_bytes(self.array()?);
        self.take(length as usize)
    }

    /// Like [`Self::sized`], but a length of -1 means null.
    #[inline]
    pub fn nullable(&mut self) -> Result<Option<&'a [u8]>, ReadError> {
        match u32::from_be_bytes(self.array()?) {
            u32::MAX => Ok(None),
            length => self.take(length as usize).map(Some),
        }
    }

    /// A base-128 integer of at most ten bytes. Padding within that length is allowed.
    #[inline]
    pub fn varint(&mut self) -> Result<u64, ReadError> {
        let first = self.byte()?;
        if first < 0x80 {
            return Ok(first.into());
        }
        let mut value = u64::from(first & 0x7f);
        for shift in (7..63).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        match self.byte()? {
            last @ 0..=1 => Ok(value | u64::from(last) << 63),
            _ => Err(ReadError::BadVarint),
        }
    }

    #[inline]
    pub fn zigzag(&mut self) -> Result<i64, ReadError> {
        let encoded = self.varint()?;
        Ok((encoded >> 1) as i64 ^ -((encoded & 1) as i64))
    }
}

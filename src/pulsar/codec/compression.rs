//! The codecs that a payload may be packed with.

use std::io::{self, Read};

use crate::wire::Codec;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Compression {
    #[default]
    None = 0,
    Lz4 = 1,
    Zlib = 2,
    Zstd = 3,
    Snappy = 4,
}

impl Compression {
    pub fn from_number(number: u64) -> Option<Self> {
        [Self::None, Self::Lz4, Self::Zlib, Self::Zstd, Self::Snappy]
            .get(usize::try_from(number).ok()?)
            .copied()
    }

    pub(super) fn codec(self) -> Option<Codec> {
        match self {
            Self::None => None,
            Self::Lz4 => Some(Codec::Lz4Block),
            Self::Zlib => Some(Codec::Zlib),
            Self::Zstd => Some(Codec::Zstd),
            Self::Snappy => Some(Codec::Snappy),
        }
    }

    /// Packs `plain` in the form that every client reads.
    pub fn compress(self, plain: Vec<u8>) -> io::Result<Vec<u8>> {
        match self {
            Self::None => Ok(plain),
            Self::Lz4 => Ok(lz4_flex::block::compress(&plain)),
            Self::Zlib => {
                let mut packed = Vec::new();
                flate2::bufread::ZlibEncoder::new(&plain[..], flate2::Compression::default())
                    .read_to_end(&mut packed)?;
                Ok(packed)
            }
            Self::Zstd => zstd::bulk::compress(&plain, zstd::DEFAULT_COMPRESSION_LEVEL),
            Self::Snappy => Ok(snap::raw::Encoder::new().compress_vec(&plain)?),
        }
    }
}

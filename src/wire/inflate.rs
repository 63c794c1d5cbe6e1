//! Decompression that stops at a cap.

use std::cell::RefCell;
use std::io::Read;

use super::Reader;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    /// A raw block, which does not record its size.
    Lz4Block,
    Lz4Frame,
    /// Whole, or cut at a sync flush as Java's Pulsar client leaves it.
    Zlib,
    Gzip,
    Zstd,
    /// Raw, in the framed format, or in snappy-java's ("xerial") stream format.
    Snappy,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InflateError {
    #[error("it decompresses to more than {0} bytes")]
    TooLarge(usize),
    #[error("it cannot be decompressed: {0}")]
    Corrupt(String),
}

const SNAPPY_FRAMED: &[u8] = b"\xff\x06\x00\x00sNaPpY";
const SNAPPY_XERIAL: &[u8] = b"\x82SNAPPY\x00";
/// Neither LZ4 nor Snappy can expand further, so a larger claim needs no buffer to be refused.
const MAX_BLOCK_RATIO: usize = 256;

thread_local! {
    // Making either state costs more than inflating a small batch.
    static ZLIB: RefCell<flate2::Decompress> = RefCell::new(flate2::Decompress::new(true));
    static ZSTD: RefCell<zstd::zstd_safe::DCtx<'static>> = RefCell::default();
}

/// Replaces the contents of `output` with at most `cap` decompressed bytes.
///
/// [`Codec::Lz4Block`] sets aside `cap` bytes at once, so give it the declared size.
pub fn inflate(codec: Codec, input: &[u8], cap: usize, output: &mut Vec<u8>) -> Result<(), InflateError> {
    output.clear();
    match codec {
        Codec::Lz4Block => lz4_block(input, cap, output),
        Codec::Lz4Frame => stream(lz4_flex::frame::FrameDecoder::new(input), cap, output),
        Codec::Zlib => ZLIB.with_borrow_mut(|state| zlib(state, input, cap, output)),
        Codec::Gzip => stream(flate2::bufread::MultiGzDecoder::new(input), cap, output),
        Codec::Zstd => ZSTD.with_borrow_mut(|state| zstd(state, input, cap, output)),
        Codec::Snappy if input.starts_with(SNAPPY_FRAMED) => {
            stream(snap::read::FrameDecoder::new(input), cap, output)
        }
        Codec::Snappy if input.starts_with(SNAPPY_XERIAL) => xerial(input, cap, output),
        Codec::Snappy => snappy_block(input, cap, output),
    }
}

fn corrupt(cause: impl ToString) -> InflateError {
    InflateError::Corrupt(cause.to_string())
}

fn stream(decoder: impl Read, cap: usize, output: &mut Vec<u8>) -> Result<(), InflateError> {
    decoder.take(cap as u64 + 1).read_to_end(output).map_err(corrupt)?;
    if output.len() > cap {
        return Err(InflateError::TooLarge(cap));
    }
    Ok(())
}

fn lz4_block(input: &[u8], cap: usize, output: &mut Vec<u8>) -> Result<(), InflateError> {
    output.resize(cap.min(input.len().saturating_mul(MAX_BLOCK_RATIO)), 0);
    let length = lz4_flex::block::decompress_into(input, output).map_err(|error| match error {
        lz4_flex::block::DecompressError::OutputTooSmall { .. } => InflateError::TooLarge(cap),
        other => corrupt(other),
    })?;
    output.truncate(length);
    Ok(())
}

fn zlib(
    state: &mut flate2::Decompress,
    input: &[u8],
    cap: usize,
    output: &mut Vec<u8>,
) -> Result<(), InflateError> {
    state.reset(true);
    loop {
        let room = (input.len() * 4).max(output.len()).max(1024);
        output.reserve_exact(room.min(cap + 1 - output.len()));
        let unread = &input[state.total_in() as usize..];
        let status = state.decompress_vec(unread, output, flate2::FlushDecompress::Sync).map_err(corrupt)?;
        if output.len() > cap {
            return Err(InflateError::TooLarge(cap));
        }
        if status == flate2::Status::StreamEnd {
            return Ok(());
        }
        if output.len() < output.capacity() {
            return match input {
                [.., 0, 0, 0xff, 0xff] => Ok(()),
                _ => Err(corrupt("the zlib stream is cut short")),
            };
        }
    }
}

/// One-shot decoding uses the output as its window, so a frame cannot ask for a huge one.
fn zstd(
    state: &mut zstd::zstd_safe::DCtx<'_>,
    input: &[u8],
    cap: usize,
    output: &mut Vec<u8>,
) -> Result<(), InflateError> {
    use zstd::zstd_safe::{get_error_name, get_frame_content_size, zstd_sys::ZSTD_ErrorCode};
    const OUTPUT_FULL: usize = (ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall as usize).wrapping_neg();

    let mut room = match get_frame_content_size(input) {
        Ok(Some(declared)) if declared > cap as u64 => return Err(InflateError::TooLarge(cap)),
        Ok(Some(declared)) => declared as usize,
        _ => input.len().saturating_mul(16),
    };
    loop {
        output.reserve_exact(room.min(cap));
        match state.decompress(output, input) {
            Ok(length) if length <= cap => return Ok(()),
            Err(OUTPUT_FULL) if output.capacity() < cap => room = output.capacity() * 8 + 1024,
            Ok(_) | Err(OUTPUT_FULL) => return Err(InflateError::TooLarge(cap)),
            Err(code) => return Err(corrupt(get_error_name(code))),
        }
    }
}

fn xerial(input: &[u8], cap: usize, output: &mut Vec<u8>) -> Result<(), InflateError> {
    const HEADER_WITH_VERSIONS: usize = SNAPPY_XERIAL.len() + 8;
    let mut reader = Reader::new(input);
    reader.take(HEADER_WITH_VERSIONS).map_err(corrupt)?;
    while !reader.is_empty() {
        snappy_block(reader.sized().map_err(corrupt)?, cap, output)?;
    }
    Ok(())
}

fn snappy_block(input: &[u8], cap: usize, output: &mut Vec<u8>) -> Result<(), InflateError> {
    let start = output.len();
    let length = snap::raw::decompress_len(input).map_err(corrupt)?;
    if length > cap - start {
        return Err(InflateError::TooLarge(cap));
    }
    if length > input.len().saturating_mul(MAX_BLOCK_RATIO) {
        return Err(corrupt("the Snappy block claims more than it can hold"));
    }
    output.resize(start + length, 0);
    snap::raw::Decoder::new().decompress(input, &mut output[start..]).map_err(corrupt)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn every_form(plain: &[u8]) -> Vec<(Codec, Vec<u8>)> {
        let level = flate2::Compression::default();
        let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), level);
        zlib.write_all(plain).unwrap();
        zlib.flush().unwrap();
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), level);
        gzip.write_all(plain).unwrap();
        let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
        lz4.write_all(plain).unwrap();
        let mut framed = snap::write::FrameEncoder::new(Vec::new());
        framed.write_all(plain).unwrap();
        let raw = snap::raw::Encoder::new().compress_vec(plain).unwrap();
        let size = (raw.len() as u32).to_be_bytes();
        vec![
            (Codec::Lz4Block, lz4_flex::block::compress(plain)),
            (Codec::Lz4Frame, lz4.finish().unwrap()),
            (Codec::Zlib, zlib.get_ref().clone()),
            (Codec::Zlib, zlib.finish().unwrap()),
            (Codec::Gzip, gzip.finish().unwrap()),
            (Codec::Zstd, zstd::bulk::compress(plain, 1).unwrap()),
            (Codec::Zstd, zstd::stream::encode_all(plain, 1).unwrap()),
            (Codec::Snappy, framed.into_inner().unwrap()),
            (Codec::Snappy, [SNAPPY_XERIAL, &[0, 0, 0, 1, 0, 0, 0, 1], &size, &raw].concat()),
            (Codec::Snappy, raw),
        ]
    }

    #[test]
    fn every_form_fits_its_exact_size_and_no_less() {
        for plain in [b"an order".to_vec(), vec![7; 300_000]] {
            for (codec, packed) in every_form(&plain) {
                let mut output = Vec::new();
                assert_eq!(inflate(codec, &packed, plain.len(), &mut output), Ok(()), "{codec:?}");
                assert_eq!(output, plain, "{codec:?}");
                let cap = plain.len() - 1;
                for mut output in [Vec::new(), output] {
                    let refused = inflate(codec, &packed, cap, &mut output);
                    assert_eq!(refused, Err(InflateError::TooLarge(cap)), "{codec:?}");
                }
            }
        }
    }

    #[test]
    fn half_a_stream_never_gives_the_whole() {
        let plain: Vec<u8> = (0..5000u32).flat_map(|n| (n * n).to_be_bytes()).collect();
        for (codec, packed) in every_form(&plain) {
            let mut output = Vec::new();
            let outcome = inflate(codec, &packed[..packed.len() / 2], plain.len(), &mut output);
            assert!(outcome.is_err() || output.len() < plain.len(), "{codec:?}");
        }
    }
}

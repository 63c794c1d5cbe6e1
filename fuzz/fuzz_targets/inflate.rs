#![no_main]

use schemagate::wire::{Codec, inflate};

const CODECS: [Codec; 6] =
    [Codec::Lz4Block, Codec::Lz4Frame, Codec::Zlib, Codec::Gzip, Codec::Zstd, Codec::Snappy];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&[codec, low, high], packed)) = data.split_first_chunk() else { return };
    let (codec, cap) = (CODECS[usize::from(codec) % CODECS.len()], u16::from_le_bytes([low, high]).into());
    let (mut output, mut again) = (Vec::new(), vec![0; 100]);
    if inflate(codec, packed, cap, &mut output).is_ok() {
        assert!(output.len() <= cap);
        assert_eq!(inflate(codec, packed, 2 * cap, &mut again), Ok(()));
        assert_eq!(output, again);
    }
});

//! Random schemas and values, and the libraries' verdicts on them. The fuzz targets use these too.

pub mod avro;
pub mod protobuf;

use fastrand::Rng;

pub fn varint(value: u64, out: &mut Vec<u8>) {
    prost::encoding::encode_varint(value, out);
}

/// Every length of varint is about as likely.
fn number(rng: &mut Rng) -> i64 {
    rng.i64(..) >> rng.u32(..64)
}

/// Mostly short, but also on both sides of the sizes at which the validators change method.
fn count(rng: &mut Rng) -> usize {
    if rng.u8(..6) == 0 { rng.usize(..80) } else { rng.usize(..5) }
}

fn text(rng: &mut Rng) -> String {
    let ascii = rng.bool();
    (0..count(rng))
        .map(|_| if ascii || rng.u8(..8) > 0 { rng.alphanumeric() } else { rng.char(..) })
        .collect()
}

pub fn damage(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let at = rng.usize(..=bytes.len());
    let telling = [0, 1, 2, 0x10, 0x7f, 0x80, 0xc3, 0xff, rng.u8(..)][rng.usize(..9)];
    match (rng.u8(..8), bytes.get_mut(at)) {
        (0 | 1, Some(byte)) => *byte ^= 1 << rng.u8(..8),
        (2 | 3, Some(byte)) => *byte = telling,
        (4, Some(_)) => drop(bytes.remove(at)),
        (5, Some(_)) => bytes.truncate(at),
        (6, _) => bytes[at..].iter_mut().take(rng.usize(3..11)).for_each(|byte| *byte |= 0x80),
        _ => bytes.insert(at, telling),
    }
    bytes
}

//! Seeded traffic, and seeded damage to it.

use std::collections::HashMap;

use bytes::Bytes;
use fastrand::Rng;
use schemagate::kafka::codec::batch::Batch;
use schemagate::kafka::{Compression, Message, encode_batch};

use crate::conversation::{play, sample};
use crate::rig::{INVALID_RECORD, Rig, TOPICS, batch_of, framed};

fn is_valid(value: &Option<Bytes>) -> bool {
    value.as_ref().is_none_or(|value| !value.ends_with(b"x"))
}

fn values(random: &mut Rng) -> Vec<Option<Bytes>> {
    let count = random.usize(1..8);
    let value = || match random.u8(..12) {
        0 => None,
        1 => framed(1, format!("{}x", random.u32(..))),
        2 => framed(random.u32(2..5), "x"),
        _ => framed(1, random.u32(..).to_string()),
    };
    std::iter::repeat_with(value).take(count).collect()
}

fn compression(random: &mut Rng) -> Compression {
    random.choice(Compression::ALL).unwrap()
}

#[test]
fn each_record_ends_where_its_mode_and_its_answer_say() {
    for seed in 0..20 {
        let mut random = Rng::with_seed(seed);
        let mut rig = Rig { version: random.i16(3..=12), ..Rig::new() };
        let (mut stored, mut diverted) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for _ in 0..15 {
            let acks = random.i16(-1..=1);
            let places = Vec::from_iter(
                TOPICS.into_iter().flat_map(|topic| [(topic, 0), (topic, 1)]).filter(|_| random.bool()),
            );
            let sent = Vec::from_iter(places.iter().map(|_| values(&mut random)));
            let batches = places
                .iter()
                .zip(&sent)
                .map(|(&(topic, index), values)| (topic, index, batch_of(values, compression(&mut random))));
            let mut answers = rig.produce(acks, &Vec::from_iter(batches)).into_iter();
            for ((topic, index), values) in places.into_iter().zip(sent) {
                let refused = topic == "enforced" && acks != 0 && !values.iter().all(is_valid);
                assert!(
                    answers
                        .next()
                        .is_none_or(|answer| answer.error_code == if refused { INVALID_RECORD } else { 0 })
                );
                diverted
                    .extend(values.iter().filter(|value| topic == "diverted" && !is_valid(value)).cloned());
                for value in
                    values.into_iter().filter(|value| !refused && (topic == "audited" || is_valid(value)))
                {
                    stored.entry((topic.to_owned(), index)).or_default().push(value);
                }
            }
        }
        assert_eq!(rig.stored, stored, "seed {seed}");
        assert_eq!(
            Vec::from_iter(rig.diverted.iter().map(|copy| copy.value.clone())),
            diverted,
            "seed {seed}"
        );
        rig.session.jobs.clear();
        assert_eq!(rig.services.holding.used(), 0);
    }
}

#[test]
fn a_thinned_batch_keeps_all_of_each_other_record() {
    let mut random = Rng::with_seed(1);
    for _ in 0..100 {
        let message = |value: Option<Bytes>| Message {
            timestamp: random.i64(..),
            key: random.bool().then(|| "key".into()),
            headers: vec![("name".into(), value.clone()); random.usize(..3)],
            value,
        };
        let messages =
            Vec::from_iter(values(&mut Rng::with_seed(0)).into_iter().cycle().take(9).map(message));
        let whole = encode_batch(&messages, compression(&mut random));
        let dropped = Vec::from_iter((1..9).filter(|_| random.bool()));
        let thinned = Batch::only(&whole).unwrap().without(dropped.iter().copied(), 1 << 20).unwrap();
        let mut read = Vec::new();
        let outcome = Batch::only(&thinned).unwrap().open(1 << 20, |mut records| {
            while let Some(record) = records.read()? {
                read.push(record.to_message());
            }
            Ok(())
        });
        let kept = messages.into_iter().zip(0..).filter(|(_, index)| !dropped.contains(index));
        assert_eq!((outcome, read), (Ok(()), Vec::from_iter(kept.map(|(message, _)| message))));
    }
}

fn damaged(bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.u8(1..4) {
        let at = random.usize(..bytes.len());
        bytes[at] =
            if random.bool() { random.u8(..) } else { bytes[at].wrapping_add_signed(random.i8(-2..3)) };
    }
    bytes
}

#[test]
fn no_damage_to_a_batch_gets_an_invalid_record_stored() {
    let (mut random, mut rig) = (Rng::with_seed(2), Rig::new());
    for _ in 0..1000 {
        let mut batch = damaged(&batch_of(&values(&mut random), compression(&mut random)), &mut random);
        let crc = crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32Iscsi, &batch[21..]) as u32;
        batch[17..21].copy_from_slice(&crc.to_be_bytes());
        rig.send("enforced", batch.into());
    }
    let is_integer = |value: &Bytes| {
        let number = value
            .strip_prefix(&[0, 0, 0, 0, 1])
            .and_then(|text| str::from_utf8(text).ok()?.trim().parse::<f64>().ok());
        number.is_some_and(|number| number.is_infinite() || number.fract() == 0.0)
    };
    let stored = rig.stored("enforced");
    assert!(stored.len() > 50 && stored.iter().flatten().all(is_integer));
}

#[test]
fn no_damage_to_a_conversation_gets_an_invalid_record_forwarded() {
    let mut random = Rng::with_seed(3);
    let forwarded = (0..1000).map(|_| play(&damaged(&sample(&mut random), &mut random)));
    assert!(forwarded.sum::<usize>() > 1000);
}

//! Takes a send apart: its invalid messages for the quarantine, and the rest for its topic.

use super::Producer;
use super::backlog::Send;
use super::decide::Action;
use crate::policy::{Mode, Topic, quarantine};
use crate::pulsar::codec::numbers::{kind, metadata, send};
use crate::pulsar::codec::{Body, Command, Entry, Envelope, Message, frame_with_message, with_entries};
use crate::pulsar::judge::Judgement;
use crate::pulsar::session::Io;
use crate::validate::Violation;

/// Each invalid message, whole, with the note that says where it came from and why it is here.
pub fn messages(
    producer: &Producer,
    send: &Send<'_>,
    payload: &[u8],
    judgement: &Judgement,
    version: Option<i64>,
    mode: Mode,
    io: &Io,
) -> Vec<Message> {
    let topic = Topic::qualify(&producer.topic_name);
    let noted = |mut message: Message, violation: &Violation| {
        message.properties.iter_mut().for_each(|(name, _)| *name = quarantine::kept_name(name));
        let mut note = quarantine::note(&topic, &producer.origin.producer, version, mode, violation);
        note.extend(judgement.unopened.then(|| (quarantine::UNOPENED, "true".into())));
        message.properties.extend(note.into_iter().map(|(name, value)| (name.into(), value.into())));
        message
    };
    let mut messages = Vec::new();
    match &send.envelope {
        Ok(envelope) if !judgement.unopened => {
            each_entry(envelope, payload, judgement, io, |entry, violation| {
                messages.extend(violation.map(|violation| noted(entry.to_message(), violation)));
            })
        }
        unopened => {
            let fields = unopened.iter().find_map(|envelope| Body::parse(envelope.metadata.raw).ok());
            messages.push(noted(
                Message::read(fields.unwrap_or_default(), false, payload),
                &judgement.invalid[0].1,
            ));
        }
    }
    messages
}

/// What takes a diverted send's place; `None` if it cannot be split.
///
/// The sequence ids stay, so the broker's deduplication treats a resend as it would the whole.
pub fn remainder(send: &Send<'_>, payload: &[u8], judgement: &Judgement, io: &Io) -> Option<Action> {
    let envelope = send.envelope.as_ref().ok().filter(|_| !judgement.unopened)?;
    let count = judgement.valid + judgement.unchecked;
    if count == 0 {
        return Some(Action::Acknowledge);
    }
    let mut batch = Vec::new();
    each_entry(envelope, payload, judgement, io, |entry, violation| {
        batch.extend_from_slice(if violation.is_none() { entry.as_batched } else { &[] });
    });
    let fields = Body::parse(envelope.metadata.raw)
        .ok()?
        .without(&[metadata::BATCH_SIZE, metadata::UNCOMPRESSED_SIZE]);
    let fields =
        fields.varint(metadata::BATCH_SIZE, count).varint(metadata::UNCOMPRESSED_SIZE, batch.len() as u64);
    let command = Command::parse(&send.frame).ok()?.body().ok()?.without(&[send::NUM_MESSAGES]);
    let packed = envelope.metadata.compression.compress(batch).ok()?;
    let frame =
        frame_with_message(kind::SEND, command.varint(send::NUM_MESSAGES, count), fields.as_ref(), &packed);
    (frame.len() <= io.peer.frame_limit).then_some(Action::Replace(frame))
}

/// Walks a payload that has been judged again, giving each message with its violation if it has one.
fn each_entry(
    envelope: &Envelope<'_>,
    payload: &[u8],
    judgement: &Judgement,
    io: &Io,
    mut visit: impl FnMut(&Entry<'_>, Option<&Violation>),
) {
    let walked = with_entries(&envelope.metadata, payload, io.services.limits.message_size, |mut entries| {
        let (mut invalid, mut index) = (judgement.invalid.iter().peekable(), 0);
        while let Some(entry) = entries.read()? {
            visit(&entry, invalid.next_if(|(place, _)| *place == index).map(|(_, violation)| violation));
            index += 1;
        }
        Ok(())
    });
    walked.expect("the same bytes have just been opened");
}

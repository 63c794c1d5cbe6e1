//! An entry point for fuzzers.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;

use super::check::{Lesson, Question};
use super::codec::addresses::Directory;
use super::codec::batch::Batch;
use super::session::{Session, Step};
use crate::net::{Limits, Services};
use crate::policy::{Mode, Policy, TopicRule};
use crate::registry::Held;
use crate::registry::confluent::{Answer, Found, Key, Schema, SchemaId, source};
use crate::schema::Format;
use crate::wire::{Frame, Reader};

static SERVICES: LazyLock<Arc<Services>> = LazyLock::new(|| {
    let services = Services::new(Limits { message_size: 2 << 20, ..Limits::default() }, Duration::MAX);
    let rule =
        |name, mode| TopicRule { mode: Some(mode), quarantine: Some("q".into()), ..TopicRule::new(name) };
    let topic_rules = vec![rule("a*", Mode::Audit), rule("d*", Mode::Divert)];
    services.rulebook.configure(Policy { default_mode: Mode::Enforce, topic_rules }, Default::default());
    services
});

/// Those with the ids 0, 1 and 2.
static SCHEMAS: LazyLock<[Arc<Schema>; 3]> = LazyLock::new(|| {
    [
        (Format::Avro, r#""string""#),
        (Format::JsonSchema, r#"{"required": ["a"]}"#),
        (Format::Protobuf, "message A { optional int32 a = 1; message B { required A a = 1; } }"),
    ]
    .map(|(format, text)| Schema::new(Ok(source(format, text, []))).into())
});

struct Anywhere;

impl Directory for Anywhere {
    fn advertise(&self, _: i32, _: &str, _: i32) -> anyhow::Result<(String, u16)> {
        Ok(("proxy".into(), 1))
    }
}

/// Plays `input` to a session: frames, each after a byte that is even if the client sends it.
pub fn fuzz(input: &[u8]) {
    let address = ([127, 0, 0, 1], 1).into();
    let mut session =
        Session::new(SERVICES.clone(), Arc::default(), address, Box::new(|asked| Some(lesson(asked))));
    let mut reader = Reader::new(input);
    while let (Ok(sender), Ok(body)) = (reader.byte(), reader.sized()) {
        let _ = Batch::only(body).and_then(|batch| batch.without([1].into_iter(), 1 << 20));
        let frame = Bytes::from([&(body.len() as u32).to_be_bytes(), body].concat());
        let frame = Frame::whole(&frame);
        let outcome =
            if sender % 2 == 0 { request(&mut session, &frame) } else { session.reply(&frame, &Anywhere) };
        if outcome.is_err() {
            return;
        }
    }
}

fn request(session: &mut Session, frame: &Frame<'_>) -> anyhow::Result<()> {
    session.begin_read();
    let mut pooled = false;
    loop {
        match session.request(frame, pooled)? {
            Step::Forwarded | Step::Probing => return Ok(()),
            Step::Heavy => pooled = true,
            Step::Ask(questions) => questions.iter().for_each(|asked| session.learn(lesson(asked))),
            Step::Divert(plan) => {
                let stored: Vec<_> = plan.copies().map(|copies| copies.partition % 2 == 0).collect();
                return session.carry_out(frame, plan, &stored);
            }
        }
    }
}

fn lesson(question: &Question) -> Lesson {
    let found = match question.key {
        Key::Subject(_) => Found::Subject,
        Key::Schema(SchemaId::Number(id @ 0..3)) => Found::Schema {
            schema: SCHEMAS[id as usize].clone(),
            subjects: vec![format!("{}-{}", question.topic, question.part.word())],
        },
        Key::Schema(_) => Found::Nothing,
    };
    Lesson { question: question.clone(), answer: Held::fixed(Answer::new(found)), fresh: true }
}

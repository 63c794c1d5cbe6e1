//! The gates of a topic's keys, or of its values.

use foldhash::HashMap;

use super::framing::{self, IdWidth, Part};
use super::{Datum, Lesson, Named, Question, Strategy};
use crate::policy::{Gate, Topic, TopicPolicy, TopicSchema, Verdict};
use crate::registry::Held;
use crate::registry::confluent::{Answer, Found, Key, Schema, SchemaId};
use crate::validate::{Reason, Violation};
use crate::wire::Reader;

/// Garbage can name another id in each record. Past this many wrong ones, the registry is spared the rest.
const MAX_STRANGERS: usize = 16;
const MAX_MESSAGE_TYPES: usize = 256;

pub struct Side {
    topic: Topic,
    part: Part,
    strategy: Strategy,
    id_width: IdWidth,
    pub policy: TopicPolicy,
    subject: Option<Held<Answer>>,
    /// Whether each datum must name its schema.
    registered: bool,
    /// For nulls, and for topics with no subject.
    unframed: Gate,
    schemas: HashMap<SchemaId, Known>,
    /// The ids that are not this topic's.
    strangers: Vec<SchemaId>,
    latest: Option<Named>,
    pub changed: bool,
}

struct Known {
    answer: Held<Answer>,
    fresh: bool,
    /// It has proved to be one of the topic's.
    admitted: bool,
    /// By the bytes of their message indexes.
    doors: Vec<(Box<[u8]>, Door)>,
}

enum Door {
    Gate(Box<Gate>),
    NoSuchMessage,
    /// The schema is not, or not yet, one of the topic's.
    Stranger(Violation),
}

impl Side {
    pub fn new(topic: Topic, part: Part, strategy: Strategy, id_width: IdWidth, policy: TopicPolicy) -> Self {
        Self {
            topic,
            part,
            strategy,
            id_width,
            subject: None,
            // Under the record strategies no one subject stands for the topic, so the operator's word does.
            registered: strategy != Strategy::Topic,
            unframed: Gate::new(&policy, &TopicSchema::None),
            policy,
            schemas: HashMap::default(),
            strangers: Vec::new(),
            latest: None,
            changed: true,
        }
    }

    pub fn refresh(&mut self, policy: TopicPolicy) {
        self.unframed = Gate::new(&policy, &TopicSchema::None);
        (self.policy, self.changed) = (policy, true);
        if let Some(mut subject) = self.subject.take() {
            subject.update();
            self.set_subject(subject);
        }
        for known in self.schemas.values_mut() {
            known.answer.update();
            known.doors.clear();
        }
    }

    pub fn learn(&mut self, Lesson { question, answer, fresh }: Lesson) {
        let Key::Schema(id) = question.key else { return self.set_subject(answer) };
        self.strangers.retain(|&stranger| stranger != id);
        self.schemas.insert(id, Known { answer, fresh, admitted: false, doors: Vec::new() });
    }

    pub fn expire(&mut self) {
        let strangers = std::mem::take(&mut self.strangers);
        self.schemas.retain(|id, known| {
            known.fresh = false;
            known.admitted && !strangers.contains(id)
        });
    }

    pub fn is_swamped(&self) -> bool {
        self.strangers.len() >= MAX_STRANGERS
    }

    pub fn first_question(&self) -> Option<Question> {
        let unknown = self.strategy == Strategy::Topic && self.subject.is_none();
        unknown.then(|| self.question(Key::Subject(self.subject_name(self.part.word())), false))
    }

    pub fn passes_all(&self) -> bool {
        !self.registered && self.unframed.fixed_verdict() == Some(&Verdict::Unchecked)
    }

    pub fn describe(&self) -> Option<String> {
        let subject = || format!("subject {}", self.subject_name(self.part.word()));
        self.registered.then(|| self.latest.map_or_else(subject, |named| named.to_string()))
    }

    /// Whether a serializer seems to have written this datum, though the topic has no subject for it.
    pub fn overlooks(&self, datum: Datum<'_>) -> bool {
        // A big-endian number starts with a zero too, and mostly with more of them.
        const LIKELY_IDS: std::ops::Range<u64> = 1..1 << 24;
        let prefix = framing::read_id(&mut Reader::new(datum.bytes.unwrap_or_default()), self.id_width);
        let prefixed = matches!(prefix, Some(SchemaId::Number(id)) if LIKELY_IDS.contains(&id));
        !self.registered && (prefixed || datum.header.is_some())
    }

    #[inline]
    pub fn judge(&mut self, datum: Datum<'_>, named: &mut Option<Named>) -> Result<Verdict, Box<Question>> {
        *named = None;
        let Some(bytes) = datum.bytes.filter(|_| self.registered) else {
            return Ok(match self.unframed.judge(datum.bytes) {
                Verdict::Unchecked if self.registered && self.policy.contract.is_none() => Verdict::Valid,
                verdict => verdict,
            });
        };
        let mut frame = Reader::new(datum.header.unwrap_or(bytes));
        let Some(id) = framing::read_id(&mut frame, self.id_width) else { return Ok(self.unframed_datum()) };
        let Some(known) = self.schemas.get(&id) else { return self.unseen(id) };
        let schema = known.answer.value().schema();
        *named = schema.map(|schema| Named(schema.type_name(), id));
        let indexes = match schema {
            Some(schema) if schema.has_message_indexes() => framing::read_indexes(&mut frame),
            _ => Some(&[][..]),
        };
        let Some(indexes) = indexes else { return Ok(no_such_message()) };
        match known.doors.iter().find(|(found, _)| **found == *indexes) {
            Some((_, Door::Gate(gate))) => {
                Ok(gate.judge(Some(if datum.header.is_some() { bytes } else { frame.rest() })))
            }
            Some((_, Door::NoSuchMessage)) => Ok(no_such_message()),
            Some((_, Door::Stranger(why))) if known.fresh => Ok(Verdict::Invalid(why.clone())),
            Some((_, Door::Stranger(_))) => Err(self.question(Key::Schema(id), true).into()),
            None => {
                self.add_door(id, indexes, *named);
                self.judge(datum, named)
            }
        }
    }

    #[cold]
    fn unseen(&self, id: SchemaId) -> Result<Verdict, Box<Question>> {
        if !self.is_swamped() {
            return Err(self.question(Key::Schema(id), false).into());
        }
        let cause = format!("the record follows {MAX_STRANGERS} that name different unknown schemas");
        Ok(Verdict::Invalid(Violation::new(Reason::UnknownSchema, cause)))
    }

    #[cold]
    fn add_door(&mut self, id: SchemaId, indexes: &[u8], named: Option<Named>) {
        let door = self.door(id, &self.schemas[&id].answer.value().found, indexes);
        let Known { admitted, doors, .. } = self.schemas.get_mut(&id).expect("the schema is known");
        match door {
            Door::Gate(_) => (*admitted, self.latest, self.changed) = (true, named, true),
            Door::Stranger(_) if !self.strangers.contains(&id) => self.strangers.push(id),
            _ => {}
        }
        if doors.len() == MAX_MESSAGE_TYPES {
            doors.pop();
        }
        doors.push((indexes.into(), door));
    }

    /// The text names an id only if it is a schema's, since other bytes may be a payload's own.
    fn door(&self, id: SchemaId, found: &Found, indexes: &[u8]) -> Door {
        let stranger = |cause| Door::Stranger(Violation::new(Reason::UnknownSchema, cause));
        let Found::Schema { schema, subjects } = found else {
            return stranger("the registry has no schema with the id that the record names".into());
        };
        let compiled = schema.compiled(&framing::indexes(indexes));
        let subject = match (self.strategy, &compiled) {
            (Strategy::Topic, _) => Some(self.subject_name(self.part.word())),
            (_, Some(Ok(compiled))) => match (self.strategy, Schema::record_name(compiled)) {
                (Strategy::Record, Some(name)) => Some(name.into()),
                (_, Some(name)) => Some(self.subject_name(name)),
                (_, None) => return stranger(format!("the schema with {id} has no record name")),
            },
            _ => None,
        };
        if let Some(subject) = subject.filter(|subject| !subjects.contains(subject)) {
            // The name of a record of another topic's is not this client's to learn.
            let subject = if self.strategy == Strategy::Topic { &subject } else { "its record's subject" };
            return stranger(format!("the schema with {id} is not registered under {subject}"));
        }
        let Some(compiled) = compiled else { return Door::NoSuchMessage };
        let schema = compiled.map_or_else(TopicSchema::Unusable, TopicSchema::Known);
        Door::Gate(Gate::new(&self.policy, &schema).into())
    }

    #[cold]
    fn unframed_datum(&self) -> Verdict {
        let expected = format!("a schema id before the {} or in {}", self.part.word(), self.part.header());
        Verdict::Invalid(Violation::expected(Reason::UnknownSchema, expected, "none"))
    }

    fn set_subject(&mut self, subject: Held<Answer>) {
        self.registered = subject.value().found != Found::Nothing;
        (self.subject, self.changed) = (Some(subject), true);
    }

    fn subject_name(&self, ending: &str) -> String {
        format!("{}-{ending}", self.topic)
    }

    fn question(&self, key: Key, needs_fresh: bool) -> Question {
        Question { topic: self.topic.clone(), part: self.part, key, needs_fresh }
    }
}

fn no_such_message() -> Verdict {
    let cause = "the message indexes name no message of the Protobuf schema";
    Verdict::Invalid(Violation::new(Reason::UnknownSchema, cause))
}

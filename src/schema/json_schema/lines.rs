//! Finds the line of a schema's text that an error is about.

use std::fmt;

use memchr::{memchr_iter, memmem};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::schema::Source;

/// The line on which the value at a JSON Pointer starts.
pub fn of_pointer(text: &str, pointer: &str) -> Option<usize> {
    let steps: Vec<_> =
        pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
    Descent(&steps).deserialize(&mut serde_json::Deserializer::from_str(text)).err().map(|error| error.line())
}

/// The first file and line that hold this string.
pub fn of_string<'a>(source: &'a Source, string: &str) -> (&'a str, Option<usize>) {
    let quoted = serde_json::Value::from(string).to_string();
    let found =
        [(&source.name, &source.content)].into_iter().chain(&source.imports).find_map(|(name, content)| {
            let before = &content[..memmem::find(content, quoted.as_bytes())?];
            Some((name.as_str(), Some(1 + memchr_iter(b'\n', before).count())))
        });
    found.unwrap_or((&source.name, None))
}

/// Follows the steps and then fails, since serde_json tells its position only in an error.
struct Descent<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Descent<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.0.is_empty() {
            deserializer.deserialize_unit(self)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

impl<'de> Visitor<'de> for Descent<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a container")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            if key == self.0[0] {
                return members.next_value_seed(Descent(&self.0[1..]));
            }
            members.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for _ in 0..self.0[0].parse().unwrap_or(0_usize) {
            items.next_element::<IgnoredAny>()?;
        }
        items.next_element_seed(Descent(&self.0[1..])).map(drop)
    }
}

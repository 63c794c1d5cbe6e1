//! The parts of a message that rules read.

/// What is read of one value. With nothing set, only that it is there.
#[derive(Debug, Clone, Default)]
pub struct Need {
    /// The value itself, with all that it holds.
    pub whole: bool,
    /// Whether it is null.
    pub nullness: bool,
    /// The fields or map entries that are read by name.
    pub fields: Vec<(String, Need)>,
    /// What is read of every item, entry or field.
    pub each: Option<Box<Need>>,
}

/// One step from a value to a part of it.
#[derive(Debug, Clone)]
pub enum Step {
    Field(String),
    Each,
}

pub static WHOLE: Need = Need { whole: true, nullness: true, fields: Vec::new(), each: None };

impl Need {
    /// The need at the end of `path`, which is added if it is new.
    pub fn at(&mut self, path: &[Step]) -> &mut Self {
        path.iter().fold(self, |need, step| match step {
            Step::Field(name) => need.field(name),
            Step::Each => need.each.get_or_insert_default(),
        })
    }

    fn field(&mut self, name: &str) -> &mut Self {
        let index = self.fields.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.fields.push((name.to_owned(), Self::default()));
            self.fields.len() - 1
        });
        &mut self.fields[index].1
    }

    pub fn merge(&mut self, other: &Self) {
        self.whole |= other.whole;
        self.nullness |= other.nullness;
        for (name, need) in &other.fields {
            self.field(name).merge(need);
        }
        if let Some(each) = &other.each {
            self.each.get_or_insert_default().merge(each);
        }
    }

    /// Hands what is asked of all parts down to each named one, so that a decoder consults a single need.
    pub fn settle(&mut self) {
        if let Some(each) = &mut self.each {
            each.whole |= self.whole;
            each.settle();
        }
        for (_, need) in &mut self.fields {
            need.whole |= self.whole;
            if let Some(each) = &self.each {
                need.merge(each);
            }
            need.settle();
        }
    }

    /// What is read of the field or entry called `name`, if anything.
    #[inline]
    pub fn member(&self, name: &str) -> Option<&Self> {
        self.fields.iter().find(|(known, _)| known == name).map(|(_, need)| need).or_else(|| self.every())
    }

    /// What is read of every part, if anything.
    #[inline]
    pub fn every(&self) -> Option<&Self> {
        self.each.as_deref().or(self.whole.then_some(&WHOLE))
    }

    pub fn is_empty(&self) -> bool {
        !self.whole && !self.nullness && self.fields.is_empty() && self.each.is_none()
    }

    /// The path that leads to all that is read.
    pub fn common_path(&self) -> String {
        let mut names = Vec::new();
        let mut need = self;
        while let ([(name, inner)], None) = (&need.fields[..], need.every()) {
            names.push(name.as_str());
            need = inner;
        }
        names.join(".")
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.fields.iter().any(|(known, need)| known == name || need.mentions(name))
            || self.each.as_ref().is_some_and(|each| each.mentions(name))
    }
}

//! The topics that one connection produces to.

use std::sync::Arc;

use anyhow::ensure;
use foldhash::HashMap;

use crate::kafka::check::{Checker, Lesson, Naming};
use crate::net::Services;
use crate::policy::Topic;
use crate::telemetry::TopicStats;

pub struct Target {
    pub checker: Checker,
    /// Set while the broker's last word is that this client may write here.
    pub stats: Option<Arc<TopicStats>>,
    pub told_of_enforcing: bool,
    used: bool,
}

/// A topic keeps its index until [`Topics::forget_idle`].
pub struct Topics {
    targets: Vec<Target>,
    indexes: HashMap<Box<str>, usize>,
    services: Arc<Services>,
    naming: Arc<Naming>,
    epoch: u64,
    has_learnt: bool,
}

impl Topics {
    pub fn new(services: Arc<Services>, naming: Arc<Naming>) -> Self {
        let epoch = services.rulebook.epoch().current();
        Self { targets: Vec::new(), indexes: HashMap::default(), services, naming, epoch, has_learnt: false }
    }

    pub fn index(&mut self, name: &str) -> anyhow::Result<usize> {
        if let Some(&index) = self.indexes.get(name) {
            self.targets[index].used = true;
            return Ok(index);
        }
        ensure!(
            self.targets.len() < self.services.limits.producers_per_connection,
            "the client produces to more topics than limits.producers_per_connection"
        );
        let topic = Topic::kafka(name);
        let checker = Checker::new(topic.clone(), self.services.rulebook.for_topic(&topic), &self.naming);
        self.indexes.insert(name.into(), self.targets.len());
        self.targets.push(Target { checker, stats: None, told_of_enforcing: false, used: true });
        Ok(self.targets.len() - 1)
    }

    pub fn at(&mut self, index: usize) -> &mut Target {
        &mut self.targets[index]
    }

    pub fn learn(&mut self, lesson: Lesson) {
        if let Some(&index) = self.indexes.get(lesson.question.topic.as_str()) {
            self.targets[index].checker.learn(lesson);
            self.has_learnt = true;
        }
    }

    /// Takes the broker's word on whether this client may write to a topic.
    pub fn authorise(&mut self, name: &str, allowed: bool) -> Option<Arc<TopicStats>> {
        let stats = allowed.then(|| self.services.telemetry.topic(&Topic::kafka(name)));
        if let Some(&index) = self.indexes.get(name) {
            self.targets[index].stats.clone_from(&stats);
            self.targets[index].publish_setup();
        }
        stats
    }

    /// Takes in changes of rules and schemas, and stops trusting that an id is unknown.
    pub fn catch_up(&mut self) {
        if std::mem::take(&mut self.has_learnt) {
            self.targets.iter_mut().for_each(|target| target.checker.expire());
        }
        let rulebook = &self.services.rulebook;
        if std::mem::replace(&mut self.epoch, rulebook.epoch().current()) != self.epoch {
            for Target { checker, .. } in &mut self.targets {
                checker.refresh(rulebook.for_topic(&checker.topic));
            }
        }
    }

    pub fn forget_idle(&mut self) {
        self.targets.retain_mut(|target| std::mem::take(&mut target.used));
        self.indexes =
            self.targets.iter().map(|target| target.checker.topic.as_str().into()).zip(0..).collect();
    }
}

impl Target {
    #[inline]
    pub fn publish_setup(&mut self) {
        if let Some(stats) = &self.stats
            && let Some(setup) = self.checker.new_setup()
        {
            stats.set_setup(setup);
        }
    }
}

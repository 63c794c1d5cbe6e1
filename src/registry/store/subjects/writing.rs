//! Registering, testing and deleting subjects' schemas.

use std::sync::Arc;

use super::meaning::Meaning;
use super::{SubjectSchema, SubjectVersion, refusal};
use crate::registry::store::session::{Session, Writer};
use crate::registry::store::versions::{Head, Version, heads_where};
use crate::registry::store::{Action, Error, Key, Store, compute};
use crate::schema::compat::Strategy;

impl Store {
    /// Gives the existing version if the subject has the schema already.
    pub async fn register(
        &self,
        subject: &str,
        mut schema: SubjectSchema,
        caller: &str,
    ) -> Result<SubjectVersion, Error> {
        let key = Key::subject(subject)?;
        // Every serializer registers its schema when it starts, which should not wait for the write lock.
        if let Some(existing) = self.read().await?.registered(&key, &schema.encode()).await? {
            return Ok(existing);
        }
        let mut writer = self.write(caller).await?;
        writer.pin_references(&mut schema, false).await?;
        let registered = match writer.registered(&key, &schema.encode()).await? {
            Some(existing) => existing,
            None => writer.add_to_subject(&key, &schema).await?,
        };
        writer.commit().await?;
        Ok(registered)
    }

    /// Tests a schema against one version, or else as registering it would.
    pub async fn test_in_subject(
        &self,
        subject: &str,
        version: Option<i64>,
        mut schema: SubjectSchema,
    ) -> Result<(), Error> {
        let (key, mut session) = (Key::subject(subject)?, self.read().await?);
        session.pin_references(&mut schema, false).await?;
        let strategy = session.subject_strategy(&key).await?;
        let compared = match version {
            Some(_) => vec![session.subject_version(&key, version, false).await?],
            None if session.registered(&key, &schema.encode()).await?.is_some() => return Ok(()),
            None => session.compared_in_subject(&key, strategy).await?,
        };
        session.check_against(&schema, &compared, strategy).await
    }

    /// Hides one version or all, whose ids stay readable. `permanent` removes what is hidden. Gives their numbers.
    pub async fn delete_from_subject(
        &self,
        subject: &str,
        version: Option<i64>,
        permanent: bool,
        caller: &str,
    ) -> Result<Vec<i64>, Error> {
        let key = Key::subject(subject)?;
        let mut writer = self.write(caller).await?;
        let numbers = to_delete(writer.subject_heads(&key, true).await?, version, permanent)?;
        // The newest first, since it may refer to an older one.
        for &number in numbers.iter().rev() {
            writer.delete_subject_version(&key, number, permanent).await?;
        }
        if version.is_none() {
            writer.set_strategy(&key, None).await?;
        }
        writer.commit().await?;
        Ok(numbers)
    }
}

fn to_delete(mut heads: Vec<Head>, version: Option<i64>, permanent: bool) -> Result<Vec<i64>, Error> {
    heads.retain(|head| version.is_none_or(|number| head.number == number));
    let (what, hidden_code) =
        version.map_or(("The subject".into(), 40404), |number| (format!("Version {number}"), 40406));
    match (heads.is_empty(), heads.iter().all(|head| head.deleted), permanent) {
        (true, ..) => Err(refusal(40402, format!("{what} not found."))),
        (_, true, false) => {
            Err(refusal(hidden_code, format!("{what} is deleted already: permanent=true removes it.")))
        }
        (_, false, true) => {
            Err(refusal(hidden_code + 1, format!("{what} must be deleted without permanent=true first.")))
        }
        _ => Ok(heads.iter().filter(|head| head.deleted == permanent).map(|head| head.number).collect()),
    }
}

impl Session {
    async fn registered(&mut self, key: &Key, encoded: &Version) -> Result<Option<SubjectVersion>, Error> {
        let query =
            key.query("SELECT * FROM versions WHERE digest = $3 AND kind = $1 AND name = $2 AND deleted = 0");
        self.first::<Version>(query.bind(encoded.head.digest.clone()))
            .await?
            .map(TryInto::try_into)
            .transpose()
    }

    async fn compared_in_subject(
        &mut self,
        key: &Key,
        strategy: Strategy,
    ) -> Result<Vec<SubjectVersion>, Error> {
        self.compared_versions(key, strategy).await?.into_iter().map(TryInto::try_into).collect()
    }

    async fn check_against(
        &mut self,
        schema: &SubjectSchema,
        compared: &[SubjectVersion],
        strategy: Strategy,
    ) -> Result<(), Error> {
        let source = self.source(schema).await?;
        let new = Arc::new(compute(move || Ok(Meaning::of_new(&source)?)).await?);
        for old in compared.iter().rev() {
            let (source, new, number) = (self.source(&old.schema).await?, new.clone(), old.version);
            compute(move || {
                // A version that cannot be read must not bar the one that mends it.
                let Ok(old) = Meaning::of(&source) else { return Ok(()) };
                new.may_follow(&old, strategy).map_err(|mut refusal| {
                    refusal.cause += &format!(" (the old schema is version {number})");
                    refusal.into()
                })
            })
            .await?;
        }
        Ok(())
    }
}

impl Writer<'_> {
    async fn add_to_subject(&mut self, key: &Key, schema: &SubjectSchema) -> Result<SubjectVersion, Error> {
        let strategy = self.subject_strategy(key).await?;
        let compared = self.compared_in_subject(key, strategy).await?;
        self.check_against(schema, &compared, strategy).await?;
        let mut version = schema.encode();
        let twin = sqlx::query(heads_where!("digest = $1 AND kind = 'subject' LIMIT 1"))
            .bind(version.head.digest.clone());
        version.head.schema_id = match self.first::<Head>(twin).await? {
            Some(twin) => twin.schema_id,
            None => self.count("schema_id").await?,
        };
        let number = self.append(key, version).await?;
        for used in &schema.references {
            let insert =
                sqlx::query("INSERT INTO subject_references VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
            self.run(insert.bind(&key.name).bind(number).bind(&used.subject).bind(used.version)).await?;
        }
        self.subject_version(key, Some(number), false).await
    }

    async fn delete_subject_version(&mut self, key: &Key, number: i64, permanent: bool) -> Result<(), Error> {
        if let Some(id) = self.referrers(key, number, permanent).await?.first() {
            return Err(refusal(
                42206,
                format!("The schema with id {id} refers to version {number} of '{}'.", key.name),
            ));
        }
        if permanent {
            let forget = sqlx::query("DELETE FROM subject_references WHERE subject = $1 AND version = $2");
            self.run(forget.bind(&key.name).bind(number)).await?;
            return self.remove(key, Some(number)).await;
        }
        let hide =
            key.query("UPDATE versions SET deleted = 1 WHERE kind = $1 AND name = $2 AND version = $3");
        self.run(hide.bind(number)).await?;
        self.record(Action::Delete, key, Some(number)).await
    }
}

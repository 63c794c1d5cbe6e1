//! Questions about subjects. Where one takes `deleted`, that brings in the versions that are deleted but kept.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::meaning::Meaning;
use super::{SchemaType, SubjectSchema, SubjectVersion, no_schema};
use crate::registry::store::session::{Query, Session};
use crate::registry::store::versions::{Head, Version, heads_where};
use crate::registry::store::{Error, Key, Store, compute};
use crate::schema::{Source, protobuf};

/// How far back a look-up goes for a schema that is written differently.
const VERSIONS_COMPARED: usize = 100;

impl Store {
    pub async fn subjects(&self, deleted: bool) -> Result<Vec<String>, Error> {
        let query =
            sqlx::query("SELECT DISTINCT name FROM versions WHERE kind = 'subject' AND deleted <= $1");
        self.read().await?.names(query.bind(i64::from(deleted))).await
    }

    pub async fn subject_versions(&self, subject: &str, deleted: bool) -> Result<Vec<i64>, Error> {
        let heads = self.read().await?.subject_heads(&Key::subject(subject)?, deleted).await?;
        Ok(heads.iter().map(|head| head.number).collect())
    }

    /// `None` asks for the latest.
    pub async fn subject_version(
        &self,
        subject: &str,
        version: Option<i64>,
        deleted: bool,
    ) -> Result<SubjectVersion, Error> {
        self.read().await?.subject_version(&Key::subject(subject)?, version, deleted).await
    }

    pub async fn schema_by_id(&self, id: i64) -> Result<SubjectVersion, Error> {
        self.one_schema(
            sqlx::query("SELECT * FROM versions WHERE schema_id = $1 AND kind = 'subject' LIMIT 1").bind(id),
        )
        .await
    }

    pub async fn schema_by_guid(&self, guid: &str) -> Result<SubjectVersion, Error> {
        let digest = guid.parse::<uuid::Uuid>().map_err(|_| no_schema())?.simple().to_string();
        self.one_schema(
            sqlx::query("SELECT * FROM versions WHERE digest = $1 AND kind = 'subject' LIMIT 1").bind(digest),
        )
        .await
    }

    async fn one_schema(&self, query: Query<'_>) -> Result<SubjectVersion, Error> {
        self.read().await?.first::<Version>(query).await?.ok_or_else(no_schema)?.try_into()
    }

    /// The subjects and versions that have this id.
    pub async fn uses_of_schema(&self, id: i64, deleted: bool) -> Result<Vec<(String, i64)>, Error> {
        let query = sqlx::query(heads_where!("schema_id = $1 AND kind = 'subject'")).bind(id);
        let heads: Vec<Head> = self.read().await?.all(query).await?;
        if heads.is_empty() {
            return Err(no_schema());
        }
        let kept = heads.into_iter().filter(|head| deleted || !head.deleted);
        let mut uses: Vec<_> = kept.map(|head| (head.name, head.number)).collect();
        uses.sort();
        Ok(uses)
    }

    /// The ids of the schemas that refer to this version.
    pub async fn referrers(&self, subject: &str, version: Option<i64>) -> Result<Vec<i64>, Error> {
        let (key, mut session) = (Key::subject(subject)?, self.read().await?);
        let version = session.subject_version(&key, version, true).await?.version;
        session.referrers(&key, version, false).await
    }

    /// The version of the subject that has this schema, however it is written.
    pub async fn find_in_subject(
        &self,
        subject: &str,
        mut schema: SubjectSchema,
        deleted: bool,
    ) -> Result<SubjectVersion, Error> {
        let (key, mut session) = (Key::subject(subject)?, self.read().await?);
        let heads = session.subject_heads(&key, deleted).await?;
        session.pin_references(&mut schema, true).await?;
        let digest = schema.encode().head.digest;
        if let Some(head) = heads.iter().rev().find(|head| head.digest == digest) {
            return session.subject_version(&key, Some(head.number), deleted).await;
        }
        let source = session.source(&schema).await?;
        let wanted = std::sync::Arc::new(compute(move || Ok(Meaning::of(&source)?)).await?);
        for head in heads.iter().rev().take(VERSIONS_COMPARED) {
            let candidate = session.subject_version(&key, Some(head.number), deleted).await?;
            let (source, wanted) = (session.source(&candidate.schema).await?, wanted.clone());
            if compute(move || Ok(Meaning::of(&source).is_ok_and(|meaning| meaning.is_same(&wanted)))).await?
            {
                return Ok(candidate);
            }
        }
        Err(no_schema())
    }

    /// Turns a Protobuf schema into its descriptor in base64, which is all that some clients can read.
    pub async fn serialize(&self, schema: &mut SubjectSchema) -> Result<(), Error> {
        if schema.schema_type == SchemaType::Protobuf && BASE64_STANDARD.decode(&schema.schema).is_err() {
            let source = Source { name: "default".into(), ..self.read().await?.source(schema).await? };
            let descriptor = compute(move || Ok(protobuf::parse_file(&source)?.encode_to_vec())).await?;
            schema.schema = BASE64_STANDARD.encode(descriptor);
        }
        Ok(())
    }
}

impl Session {
    pub(super) async fn referrers(
        &mut self,
        key: &Key,
        version: i64,
        deleted: bool,
    ) -> Result<Vec<i64>, Error> {
        let query = key.query(
            "SELECT DISTINCT v.schema_id FROM subject_references r
            JOIN versions v ON v.kind = $1 AND v.name = r.subject AND v.version = r.version
            WHERE r.used_subject = $2 AND r.used_version = $3 AND v.deleted <= $4 ORDER BY v.schema_id",
        );
        let rows = self.all(query.bind(version).bind(i64::from(deleted))).await?;
        Ok(rows.into_iter().map(|(id,)| id).collect())
    }
}

//! The compatibility strategy that is set for a history or a namespace.

use super::session::{Session, Writer};
use super::{Action, Error, Key, Store};
use crate::schema::compat::Strategy;

impl Store {
    pub async fn strategy(&self, key: &Key) -> Result<Option<Strategy>, Error> {
        self.read().await?.strategy(key).await
    }

    /// `None` removes the setting.
    pub async fn set_strategy(
        &self,
        key: &Key,
        strategy: Option<Strategy>,
        caller: &str,
    ) -> Result<(), Error> {
        let mut writer = self.write(caller).await?;
        writer.set_strategy(key, strategy).await?;
        writer.commit().await
    }
}

impl Session {
    pub async fn strategy(&mut self, key: &Key) -> Result<Option<Strategy>, Error> {
        let query = key.query("SELECT strategy FROM strategies WHERE kind = $1 AND name = $2");
        let Some((name,)) = self.first::<(String,)>(query).await? else { return Ok(None) };
        serde_json::from_value(name.into()).map_err(|error| Error::Unavailable(error.to_string()))
    }

    /// That of the first of `keys` that has one.
    pub async fn first_strategy(&mut self, keys: [&Key; 2]) -> Result<Option<Strategy>, Error> {
        match self.strategy(keys[0]).await? {
            None => self.strategy(keys[1]).await,
            found => Ok(found),
        }
    }
}

impl Writer<'_> {
    pub async fn set_strategy(&mut self, key: &Key, strategy: Option<Strategy>) -> Result<(), Error> {
        if self.strategy(key).await? == strategy {
            return Ok(());
        }
        self.run(key.query("DELETE FROM strategies WHERE kind = $1 AND name = $2")).await?;
        if let Some(name) = serde_json::json!(strategy).as_str() {
            self.run(key.query("INSERT INTO strategies VALUES ($1, $2, $3)").bind(name)).await?;
        }
        self.record(Action::Strategy, key, None).await
    }
}

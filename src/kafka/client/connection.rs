//! One connection of the proxy's own, at the versions that its broker speaks.

use std::collections::VecDeque;

use anyhow::{Context, ensure};
use bytes::Bytes;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, ProduceRequest, RequestHeader};
use kafka_protocol::protocol::{Request, StrBytes};

use super::{Access, Error, sasl, topic_name};
use crate::kafka::codec::{self, Reply};
use crate::net::{Link, dial};
use crate::wire::Budget;

const MAX_RESPONSE: usize = 256 << 20;
const REPLICATION_TIMEOUT_MS: i32 = 30_000;

pub struct Connection {
    link: Link,
    versions: Vec<ApiVersion>,
    last_correlation: i32,
    /// The correlation id and the version of each request in flight.
    due: VecDeque<(i32, i16)>,
}

impl Connection {
    pub async fn open(address: &str, access: &Access) -> Result<Self, Error> {
        let stream = dial(address, access.tls.as_ref()).await.map_err(anyhow::Error::from)?;
        let link = Link::new(stream, Budget::new(MAX_RESPONSE));
        let versions = vec![ApiVersion::default().with_api_key(ApiKey::ApiVersions as i16)];
        let mut connection = Self { link, versions, last_correlation: 0, due: VecDeque::new() };
        let response = connection.call(&ApiVersionsRequest::default()).await?;
        Error::check(response.error_code, None)?;
        connection.versions = response.api_keys;
        if let Some(credentials) = &access.sasl {
            sasl::authenticate(&mut connection, credentials).await?;
        }
        Ok(connection)
    }

    pub async fn call<R: Request>(&mut self, request: &R) -> Result<R::Response, Error> {
        self.send(request).await?;
        self.receive::<R>().await
    }

    /// Sends a batch to be stored by all replicas in sync. [`Self::receipt`] gives the outcomes, in order.
    pub async fn send_batch(&mut self, topic: &str, partition: i32, batch: Bytes) -> Result<(), Error> {
        let data = PartitionProduceData::default().with_index(partition).with_records(Some(batch));
        let topic = TopicProduceData::default().with_name(topic_name(topic)).with_partition_data(vec![data]);
        let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(REPLICATION_TIMEOUT_MS);
        self.send(&request.with_topic_data(vec![topic])).await
    }

    /// The first offset of the oldest batch in flight.
    pub async fn receipt(&mut self) -> Result<i64, Error> {
        let response = self.receive::<ProduceRequest>().await?;
        let partition = response.responses.first().and_then(|topic| topic.partition_responses.first());
        let partition = partition.context("the broker's receipt names no partition")?;
        Error::check(partition.error_code, partition.error_message.as_deref())?;
        Ok(partition.base_offset)
    }

    async fn send<R: Request>(&mut self, request: &R) -> Result<(), Error> {
        let version = self.version::<R>()?;
        self.last_correlation = self.last_correlation.wrapping_add(1);
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(self.last_correlation)
            .with_client_id(Some(StrBytes::from_static_str("schemagate")));
        let frame = codec::encode((&header, R::header_version(version)), (request, version))?;
        self.due.push_back((self.last_correlation, version));
        Ok(self.link.send(frame).await.context("cannot write to the broker")?)
    }

    async fn receive<R: Request>(&mut self) -> Result<R::Response, Error> {
        let frame = self.link.frame(MAX_RESPONSE).await;
        let frame = frame.context("no response from the broker, which may want TLS or SASL")?;
        let (correlation, version) = self.due.pop_front().context("the broker sent a response unasked")?;
        let in_order = codec::correlation_of_reply(&frame) == Ok(correlation);
        in_order.then_some(()).context("the broker's response is to another request")?;
        Ok(Reply::decode(frame, version)?.body)
    }

    fn version<R: Request>(&self) -> anyhow::Result<i16> {
        // Later versions of Fetch, like those of Produce, name topics by id alone.
        let by_name = [ApiKey::Produce as i16, ApiKey::Fetch as i16].contains(&R::KEY);
        let theirs = self.versions.iter().find(|api| api.api_key == R::KEY);
        let theirs = theirs.with_context(|| {
            format!("the server does not take request {}: is this a broker's port for clients?", R::KEY)
        })?;
        let version = theirs.max_version.min(if by_name { 12 } else { R::VERSIONS.max });
        ensure!(
            version >= theirs.min_version.max(R::VERSIONS.min),
            "the broker takes no version of request {} that we speak",
            R::KEY
        );
        Ok(version)
    }
}

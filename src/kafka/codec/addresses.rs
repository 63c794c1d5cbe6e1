//! The seven responses that carry brokers' addresses.

use bytes::Bytes;
use kafka_protocol::messages::{
    ApiKey, BrokerId, DescribeClusterResponse, FetchResponse, FindCoordinatorResponse, MetadataResponse,
    ProduceResponse, ShareAcknowledgeResponse, ShareFetchResponse,
};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};

use super::fields::Fields;
use super::{PREFIX, Reply};
use crate::wire::{Frame, ReadError};

/// A partition's index, error code and three offsets or times.
const PARTITION_START: usize = 4 + 2 + 3 * 8;

/// Where clients are to find each broker.
pub trait Directory {
    /// The proxy's host and port for the broker that the cluster has at `host:port`.
    fn advertise(&self, node: i32, host: &str, port: i32) -> anyhow::Result<(String, u16)>;
}

type Address<'a> = (BrokerId, &'a mut StrBytes, &'a mut i32);

pub trait Addressed: Decodable + Encodable + HeaderVersion {
    fn addresses(&mut self) -> impl Iterator<Item = Address<'_>>;

    /// Tells whether there was an address to rewrite.
    fn readdress(&mut self, directory: &impl Directory) -> anyhow::Result<bool> {
        let mut changed = false;
        // An error, or a field that this version lacks, names no broker.
        for (node, host, port) in self.addresses().filter(|(node, host, _)| node.0 >= 0 && !host.is_empty()) {
            let (our_host, our_port) = directory.advertise(node.0, host, *port)?;
            (*host, *port, changed) = (our_host.into(), our_port.into(), true);
        }
        Ok(changed)
    }
}

macro_rules! addressed {
    ($($response:ty: $list:ident.$node:ident),*) => {$(
        impl Addressed for $response {
            fn addresses(&mut self) -> impl Iterator<Item = Address<'_>> {
                self.$list.iter_mut().map(|broker| (broker.$node, &mut broker.host, &mut broker.port))
            }
        }
    )*};
}

addressed!(
    MetadataResponse: brokers.node_id,
    DescribeClusterResponse: brokers.broker_id,
    ProduceResponse: node_endpoints.node_id,
    FetchResponse: node_endpoints.node_id,
    ShareFetchResponse: node_endpoints.node_id,
    ShareAcknowledgeResponse: node_endpoints.node_id
);

impl Addressed for FindCoordinatorResponse {
    fn addresses(&mut self) -> impl Iterator<Item = Address<'_>> {
        let batched = self.coordinators.iter_mut().map(|one| (one.node_id, &mut one.host, &mut one.port));
        batched.chain([(self.node_id, &mut self.host, &mut self.port)])
    }
}

/// The response with the proxy's addresses; `None` if it holds no address.
pub fn rewrite(
    key: ApiKey,
    version: i16,
    frame: &Frame<'_>,
    directory: &impl Directory,
) -> anyhow::Result<Option<Bytes>> {
    let rewrite = match key {
        ApiKey::Produce if version >= 10 && produce_has_tags(frame)? => rewrite_as::<ProduceResponse, _>,
        ApiKey::Fetch if version >= 16 && fetch_has_tags(frame)? => rewrite_as::<FetchResponse, _>,
        ApiKey::Metadata => rewrite_as::<MetadataResponse, _>,
        ApiKey::FindCoordinator => rewrite_as::<FindCoordinatorResponse, _>,
        ApiKey::DescribeCluster => rewrite_as::<DescribeClusterResponse, _>,
        ApiKey::ShareFetch => rewrite_as::<ShareFetchResponse, _>,
        ApiKey::ShareAcknowledge => rewrite_as::<ShareAcknowledgeResponse, _>,
        _ => return Ok(None),
    };
    rewrite(frame.keep(), version, directory)
}

fn rewrite_as<R: Addressed, D: Directory>(
    frame: Bytes,
    version: i16,
    directory: &D,
) -> anyhow::Result<Option<Bytes>> {
    let mut reply = Reply::<R>::decode(frame, version)?;
    reply.body.readdress(directory)?.then(|| reply.encode()).transpose()
}

fn flexible_body(frame: &[u8]) -> Result<Fields<'_>, ReadError> {
    let mut fields = Fields::new(frame, true);
    fields.skip(PREFIX + 4)?;
    fields.tags()?;
    Ok(fields)
}

/// Addresses stand in a tagged field at the very end.
fn produce_has_tags(frame: &[u8]) -> Result<bool, ReadError> {
    let mut fields = flexible_body(frame)?;
    fields.each(|topic| {
        topic.string()?;
        topic.each(|partition| {
            partition.skip(PARTITION_START)?;
            partition.each(|error| error.i32().and_then(|_index| error.string()).map(drop))?;
            partition.string().map(drop)
        })
    })?;
    let _throttle = fields.i32()?;
    Ok(fields.tags()? > 0)
}

fn fetch_has_tags(frame: &[u8]) -> Result<bool, ReadError> {
    const TOPIC_ID: usize = 16;
    const ABORTED_TRANSACTION: usize = 16;
    let mut fields = flexible_body(frame)?;
    let (_throttle, _error, _session) = (fields.i32()?, fields.i16()?, fields.i32()?);
    fields.each(|topic| {
        topic.skip(TOPIC_ID)?;
        topic.each(|partition| {
            partition.skip(PARTITION_START)?;
            partition.each(|aborted| aborted.skip(ABORTED_TRANSACTION))?;
            let _preferred_replica = partition.i32()?;
            partition.bytes().map(drop)
        })
    })?;
    Ok(fields.tags()? > 0)
}

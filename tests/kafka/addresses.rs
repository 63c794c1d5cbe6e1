//! No broker's address reaches a client, in any version of any response.

use bytes::{Buf, Bytes};
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Request, StrBytes};
use schemagate::kafka::codec::{Reply, versions};
use schemagate::wire::Frame;

use crate::rig::{Proxy, Rig, batch, drain, produce_frame, request_frame, response_frame};

/// `response` is made with a host and a port for node 2.
fn check<R: Request>(
    request: R,
    versions: impl Iterator<Item = i16>,
    response: impl Fn(i16, StrBytes, i32) -> R::Response,
) {
    for version in versions {
        let mut rig = Rig::new();
        let seen = rig.exchange(version, &request, &response(version, "broker".into(), 9092));
        assert_eq!(seen, response_frame(version, &response(version, "the-proxy".into(), 7003)), "{version}");
    }
}

macro_rules! node {
    ($type:ty, $host:expr, $port:expr) => {
        <$type>::default().with_node_id(2.into()).with_host($host).with_port($port)
    };
}

fn every(key: ApiKey) -> impl Iterator<Item = i16> {
    key.valid_versions().min..=versions::newest(key)
}

#[test]
fn look_ups_lead_to_the_proxy() {
    check(MetadataRequest::default(), every(ApiKey::Metadata), |_, host, port| {
        MetadataResponse::default().with_brokers(vec![node!(
            metadata_response::MetadataResponseBroker,
            host,
            port
        )])
    });
    check(FindCoordinatorRequest::default(), every(ApiKey::FindCoordinator), |version, host, port| {
        if version < 4 {
            return node!(FindCoordinatorResponse, host, port);
        }
        let none = find_coordinator_response::Coordinator::default().with_node_id((-1).into()).with_port(-1);
        FindCoordinatorResponse::default()
            .with_coordinators(vec![none, node!(find_coordinator_response::Coordinator, host, port)])
    });
    check(DescribeClusterRequest::default(), every(ApiKey::DescribeCluster), |_, host, port| {
        let broker = describe_cluster_response::DescribeClusterBroker::default().with_broker_id(2.into());
        DescribeClusterResponse::default().with_brokers(vec![broker.with_host(host).with_port(port)])
    });
}

#[test]
fn so_does_a_new_leader() {
    check(ProduceRequest::default().with_acks(1), 10..=12, |_, host, port| {
        let error = produce_response::BatchIndexAndErrorMessage::default()
            .with_batch_index_error_message(Some("e".into()));
        let leader = produce_response::LeaderIdAndEpoch::default().with_leader_id(2.into());
        let partition = produce_response::PartitionProduceResponse::default()
            .with_record_errors(vec![error])
            .with_current_leader(leader);
        let topic =
            produce_response::TopicProduceResponse::default().with_partition_responses(vec![partition; 2]);
        ProduceResponse::default().with_responses(vec![topic; 2]).with_node_endpoints(vec![node!(
            produce_response::NodeEndpoint,
            host,
            port
        )])
    });
    check(FetchRequest::default(), 16..=versions::newest(ApiKey::Fetch), |_, host, port| {
        fetch_of(batch(&["1"])).with_node_endpoints(vec![node!(fetch_response::NodeEndpoint, host, port)])
    });
    check(ShareFetchRequest::default(), every(ApiKey::ShareFetch), |_, host, port| {
        ShareFetchResponse::default().with_node_endpoints(vec![node!(
            share_fetch_response::NodeEndpoint,
            host,
            port
        )])
    });
    check(ShareAcknowledgeRequest::default(), every(ApiKey::ShareAcknowledge), |_, host, port| {
        ShareAcknowledgeResponse::default().with_node_endpoints(vec![node!(
            share_acknowledge_response::NodeEndpoint,
            host,
            port
        )])
    });
}

fn fetch_of(records: Bytes) -> FetchResponse {
    let partition = fetch_response::PartitionData::default()
        .with_aborted_transactions(Some(vec![Default::default(); 2]))
        .with_current_leader(fetch_response::LeaderIdAndEpoch::default().with_leader_id(2.into()));
    let partitions = vec![partition.clone().with_records(Some(records)), partition.with_records(None)];
    FetchResponse::default().with_responses(vec![
        fetch_response::FetchableTopicResponse::default()
            .with_partitions(partitions);
        2
    ])
}

#[test]
fn a_fetch_with_no_address_is_not_copied() {
    let mut rig = Rig::new();
    rig.offer(&request_frame(17, &FetchRequest::default())).unwrap();
    let frame = response_frame(17, &fetch_of(batch(&["1"])));
    rig.session.reply(&Frame::whole(&frame), &Proxy).unwrap();
    assert_eq!(rig.session.to_client.chunk().as_ptr_range(), frame.as_ptr_range());
}

#[test]
fn clients_hear_only_of_versions_that_both_we_and_the_broker_speak() {
    let apis = |ranges: &[(i16, i16, i16)]| {
        let api = |&(key, min, max)| {
            ApiVersion::default().with_api_key(key).with_min_version(min).with_max_version(max)
        };
        ApiVersionsResponse::default().with_api_keys(ranges.iter().map(api).collect())
    };
    for version in every(ApiKey::ApiVersions) {
        let theirs = apis(&[(0, 0, 13), (1, 4, 11), (3, 90, 99), (9999, 0, 1)]);
        let seen = Rig::new().exchange(version, &ApiVersionsRequest::default(), &theirs);
        assert_eq!(seen, response_frame(version, &apis(&[(0, 0, 12), (1, 4, 11)])));
    }

    let mut rig = Rig::new();
    rig.offer(&versions::with_version(&request_frame(3, &ApiVersionsRequest::default()), 50)).unwrap();
    assert_eq!(drain(&mut rig.session.to_broker)[0][6..8], i16::MAX.to_be_bytes());
    let refusal = response_frame(0, &apis(&[(18, 0, 50)]).with_error_code(35));
    rig.session.reply(&Frame::whole(&refusal), &Proxy).unwrap();
    let seen = Reply::<ApiVersionsResponse>::decode(drain(&mut rig.session.to_client).remove(0), 0).unwrap();
    assert_eq!(seen.body, apis(&[(18, 0, versions::newest(ApiKey::ApiVersions))]).with_error_code(35));
}

#[test]
fn a_produce_request_cannot_pass_as_a_sasl_token() {
    let mut rig = Rig::new();
    rig.offer(&request_frame(0, &SaslHandshakeRequest::default().with_mechanism("PLAIN".into()))).unwrap();
    rig.offer(&produce_frame(12, 1, &[("enforced", 0, batch(&["x"]))])).unwrap();
    let keys_and_versions =
        Vec::from_iter(drain(&mut rig.session.to_broker).iter().map(|frame| frame.slice(4..8)));
    assert_eq!(keys_and_versions, [&[0, 17, 0, 1][..], &[0, 36, 0, 0]]);
}

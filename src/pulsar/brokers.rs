//! The addresses that the proxy will dial. A client names its target, so no other may be.

use std::time::Duration;

use wildmatch::WildMatch;

use super::ServiceUrl;
use super::client::Route;
use super::settings::host_and_port;

const MAX_BROKERS: u64 = 4096;
/// A broker that has left the cluster is forgotten, since its address may go to something else.
const FORGET_AFTER: Duration = Duration::from_secs(600);

pub struct Brokers {
    /// Those that the cluster has named, in answer to a look-up.
    named: moka::sync::Cache<String, Route>,
    url: ServiceUrl,
    allowed: Vec<WildMatch>,
}

impl Brokers {
    pub fn new(url: ServiceUrl, allowed: Vec<WildMatch>) -> Self {
        let named = moka::sync::Cache::builder().max_capacity(MAX_BROKERS).time_to_live(FORGET_AFTER).build();
        Self { named, url, allowed }
    }

    pub fn use_tls(&self) -> bool {
        self.url.tls
    }

    pub fn learn(&self, route: &Route) {
        route.broker().inspect(|&broker| self.named.insert(broker.into(), route.clone()));
    }

    /// The way to a client's `proxy_to_broker_url`, if the cluster or the configuration names it.
    pub fn route_to(&self, target: &str) -> Option<Route> {
        if target.is_empty() {
            return Some(Route::Any);
        }
        let target = host_and_port(target, 6650)?;
        let configured =
            self.url.hosts.contains(&target) || self.allowed.iter().any(|pattern| pattern.matches(&target));
        self.named.get(&target).or_else(|| configured.then_some(Route::Direct(target)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_named_brokers_have_a_route() {
        let brokers = Brokers::new("pulsar://seed".parse().unwrap(), vec![WildMatch::new("*.cluster:6650")]);
        assert_eq!(brokers.route_to("pulsar://SEED:6650"), Some(Route::Direct("seed:6650".into())));
        assert_eq!(brokers.route_to("b.cluster:6650"), Some(Route::Direct("b.cluster:6650".into())));
        for target in
            ["seed:22", "other:6650", "other:1/b.cluster:6650", "b.cluster:6650@other", "other#.cluster:6650"]
        {
            assert_eq!(brokers.route_to(target), None, "{target}");
        }
        brokers.learn(&Route::Proxied("other:6650".into()));
        assert_eq!(brokers.route_to("other:6650"), Some(Route::Proxied("other:6650".into())));
    }
}

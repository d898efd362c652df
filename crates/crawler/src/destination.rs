//! Where a URL leads: out to the internet, or to this machine and its own network.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use url::{Host, Url};

/// A URL whose host has been looked up once. A visit goes to these addresses and no others, so a
/// name can't give one answer to the check and another to the request.
pub struct Destination {
    pub(crate) url: Url,
    /// A failure need not be the end, as a proxy may know the name.
    pub(crate) addresses: io::Result<Vec<SocketAddr>>,
}

impl Destination {
    /// This tells a name server the host, so ask for leave first.
    pub async fn find(url: &Url) -> Self {
        let addresses = match url.domain() {
            Some(name) => tokio::net::lookup_host((name, 0)).await.map(Iterator::collect),
            None => Ok(Vec::new()),
        };
        Self { url: url.clone(), addresses }
    }

    pub fn is_local(&self) -> bool {
        is_plainly_local(&self.url) || self.addresses.iter().flatten().any(|it| is_local(it.ip()))
    }
}

/// Whether the URL shows that without a look-up.
pub fn is_plainly_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => is_local(address.into()),
        Some(Host::Ipv6(address)) => is_local(address.into()),
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        None => false,
    }
}

fn is_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            // "This network", carriers' and VPNs' shared space, and protocol assignments.
            let is_special = matches!(
                address.octets(),
                [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [224..=255, ..]
            );
            is_special || address.is_loopback() || address.is_private() || address.is_link_local()
        }
        IpAddr::V6(address) => match address.segments() {
            // These hold an IPv4 address: as it is, mapped, or for NAT64.
            [0, 0, 0, 0, 0, 0 | 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                is_local(Ipv4Addr::from_bits(address.to_bits() as u32).into())
            }
            // All that is public lies in 2000::/3.
            [first, ..] => !(0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(host: &str) -> Url {
        Url::parse(&format!("http://{host}/")).unwrap()
    }

    #[test]
    fn local_addresses_are_known_however_they_are_spelled() {
        let local = "127.0.0.1 127.9 2130706433 0x7f.1 0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.1.1 \
            100.64.0.1 [::1] [::] [::ffff:10.0.0.1] [64:ff9b::a00:1] [fd00::1] [fe80::1] LOCALHOST. a.localhost";
        let public = "172.32.0.1 100.128.0.1 203.0.113.7 [2001:db8::1] [::ffff:203.0.113.7] \
            [64:ff9b::cb00:7107] localhost.example notlocalhost";
        local.split(' ').for_each(|host| assert!(is_plainly_local(&url(host)), "{host}"));
        public.split(' ').for_each(|host| assert!(!is_plainly_local(&url(host)), "{host}"));
    }

    #[test]
    fn a_name_is_local_if_any_of_its_addresses_is() {
        let is_local = |addresses: &[&str]| {
            let addresses = Ok(addresses.iter().map(|it| it.parse().unwrap()).collect());
            Destination { url: url("docs.example"), addresses }.is_local()
        };
        assert!(is_local(&["203.0.113.7:0", "10.0.0.1:0"]));
        assert!(!is_local(&["203.0.113.7:0"]));
    }

    #[tokio::test]
    async fn a_visit_goes_only_to_the_addresses_that_were_checked() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = url(&format!("localhost:{}", listener.local_addr().unwrap().port()));
        let unknown = Destination { url, addresses: Err(io::Error::other("no such name")) };
        let error = crate::visit(&unknown).await.err().unwrap();
        assert!(format!("{error:#}").contains("no such name"), "{error:#}");
        assert!(listener.accept().is_err());
    }
}

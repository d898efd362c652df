//! TLS and API keys. Temporal's development server has neither, so a proxy in front of it does.

use std::path::PathBuf;
use std::process::Command;

use ibeam_host::settings::Background;
use ibeam_workflows::{Control, Job, Place, Trouble};
use tempfile::TempDir;
use tonic::body::Body;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Channel, Identity, Server, ServerTlsConfig};
use tower::ServiceExt;

use crate::support::{Scene, Script, place, smoothly, temporal};

/// Cargo sets both for a test, which can't safely set a variable itself.
const KEY_VARIABLE: &str = "CARGO_PKG_NAME";
const WRONG_KEY_VARIABLE: &str = "CARGO_PKG_VERSION";

struct Certificates(TempDir);

impl Certificates {
    fn new() -> Self {
        let this = Self(tempfile::tempdir().unwrap());
        let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
        let server = format!("{signed} -addext subjectAltName=DNS:temporal.test");
        for (name, more) in [("ca", ""), ("other", ""), ("server", &server), ("client", signed)] {
            let arguments = format!(
                "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
                 -keyout {name}.key -out {name}.pem {more}"
            );
            let mut openssl = Command::new("openssl");
            let made = openssl.args(arguments.split_whitespace()).current_dir(&this.0).output();
            assert!(made.as_ref().unwrap().status.success(), "{made:?}");
        }
        this
    }

    fn file(&self, name: &str) -> Option<PathBuf> {
        Some(self.0.path().join(name))
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    fn settings(&self) -> Background {
        Background {
            api_key_env: Some(KEY_VARIABLE.into()),
            tls_ca: self.file("ca.pem"),
            tls_certificate: self.file("client.pem"),
            tls_key: self.file("client.key"),
            tls_server_name: Some("temporal.test".into()),
            ..Background::default()
        }
    }

    /// Demands a client's certificate and the API key.
    fn guard(&self, temporal: std::net::SocketAddr) -> Place {
        let temporal = Channel::from_shared(format!("http://{temporal}")).unwrap().connect_lazy();
        let relay = tower::service_fn(move |request: http::Request<Body>| {
            let temporal = temporal.clone();
            async move {
                let key = concat!("Bearer ", env!("CARGO_PKG_NAME"));
                if request.headers().get("authorization").is_none_or(|given| given != key) {
                    return Ok(
                        tonic::Status::permission_denied("Request unauthorized.").into_http()
                    );
                }
                temporal.oneshot(request).await
            }
        });
        let tls = ServerTlsConfig::new()
            .identity(Identity::from_pem(self.read("server.pem"), self.read("server.key")))
            .client_ca_root(Certificate::from_pem(self.read("ca.pem")));
        let incoming =
            TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
        let place = place(incoming.local_addr().unwrap());
        tokio::spawn(
            Server::builder().tls_config(tls).unwrap().serve_with_incoming(relay, incoming),
        );
        place
    }
}

async fn check_refused(settings: Background, place: &Place, cause: &str) {
    let trouble = Control::connect(&settings, place.clone()).await.err();
    assert!(
        matches!(&trouble, Some(Trouble::Refused(said)) if said.contains(cause)),
        "no {cause:?} in {trouble:?}"
    );
}

#[tokio::test]
async fn a_run_goes_through_mutual_tls_with_an_api_key() {
    let (temporal, certificates) = (temporal(), Certificates::new());
    let authority = String::from_utf8(certificates.read("ca.pem")).unwrap().replace('\n', "\r\n");
    std::fs::write(certificates.file("windows.pem").unwrap(), format!("\u{feff}{authority}"))
        .unwrap();
    let settings =
        Background { tls_ca: certificates.file("windows.pem"), ..certificates.settings() };
    let scene = Scene::at(certificates.guard(temporal.address()), settings).await;
    let jobs = scene.play(1, 0, Script::new(|job, _| smoothly(job))).await;
    assert_eq!(jobs.last(), Some(&Job::Conclude));
}

#[tokio::test]
async fn each_mistake_is_named() {
    let (temporal, certificates) = (temporal(), Certificates::new());
    let guarded = certificates.guard(temporal.address());
    let (good, file) = (|| certificates.settings(), |name| certificates.file(name));
    for (settings, cause) in [
        (Background { api_key_env: Some(WRONG_KEY_VARIABLE.into()), ..good() }, "unauthorized"),
        (Background { api_key_env: None, ..good() }, "check `api_key_env`"),
        (Background { api_key_env: Some("IBEAM_UNSET".into()), ..good() }, "IBEAM_UNSET"),
        (Background { tls_ca: file("other.pem"), ..good() }, "UnknownIssuer"),
        (Background { tls_server_name: None, ..good() }, "not valid for name"),
        (Background { tls_ca: file("missing.pem"), ..good() }, "can't be read"),
        (Background { tls_ca: file("ca.key"), ..good() }, "must hold a certificate"),
        (Background { tls_ca: Some("ca.pem".into()), ..good() }, "absolute path"),
        (Background { tls_key: file("client.pem"), ..good() }, "private key"),
        (Background { tls_key: file("other.key"), ..good() }, "KeyMismatch"),
        (Background { tls_key: None, ..good() }, "set both"),
    ] {
        check_refused(settings, &guarded, cause).await;
    }

    // A server says why it hangs up only if the client reads before it writes.
    for settings in
        [Background { tls_certificate: None, tls_key: None, ..good() }, Background::default()]
    {
        let trouble = Control::connect(&settings, guarded.clone()).await.err().unwrap();
        assert!(trouble.to_string().contains("TLS"), "{trouble:?}");
    }

    let plain = place(temporal.address());
    check_refused(good(), &plain, "TLS with Temporal").await;
    let elsewhere = Place { namespace: "absent".into(), ..plain.clone() };
    check_refused(Background::default(), &elsewhere, "no namespace \"absent\"").await;
    let labour = Script::new(|job, _| smoothly(job));
    let settings = Background::default();
    let worker = ibeam_workflows::work(&settings, elsewhere, labour, || (), std::future::pending());
    assert!(worker.await.unwrap_err().to_string().contains("no namespace"));

    let port = temporal.address().port();
    for address in ["".into(), "127.0.0.1".into(), format!("http://127.0.0.1:{port}")] {
        check_refused(Background::default(), &place(address), "HOST:PORT").await;
    }
    // This address is not loopback by its name, and yet leads only to this test's Temporal.
    let unencrypted = Background { tls: Some(false), ..good() };
    check_refused(unencrypted, &place(format!("[::ffff:127.0.0.1]:{port}")), "unencrypted").await;
}

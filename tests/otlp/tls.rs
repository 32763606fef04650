//! https, with certificates that each test makes.

use std::path::PathBuf;
use std::sync::Arc;

use metrics2::sink::{OtlpSink, OtlpSinkBuilder};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use support::collector::Collector;
use tempfile::TempDir;

use crate::{metrics, send_one};

/// A certificate for loopback that signs itself.
struct Identity {
    certificate: CertificateDer<'static>,
    key: PrivateKeyDer<'static>,
    folder: TempDir,
}

impl Identity {
    fn new() -> Self {
        let (made, folder) =
            (rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap(), TempDir::new().unwrap());
        std::fs::write(folder.path().join("certificate"), made.cert.pem()).unwrap();
        std::fs::write(folder.path().join("key"), made.signing_key.serialize_pem()).unwrap();
        Self {
            certificate: made.cert.der().clone(),
            key: made.signing_key.serialize_der().try_into().unwrap(),
            folder,
        }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

fn serving(server: &Identity, client: Option<&Identity>) -> (Collector, OtlpSinkBuilder) {
    #[allow(deprecated, reason = "it is the provider that the sink brings")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = client.map_or_else(WebPkiClientVerifier::no_client_auth, |client| {
        let mut roots = RootCertStore::empty();
        roots.add(client.certificate.clone()).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build().unwrap()
    });
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = config
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![server.certificate.clone()], server.key.clone_key());
    let config = Arc::new(config.unwrap());
    let layer = move |stream| StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), stream);
    let collector = Collector::behind(layer, []);
    let builder = OtlpSink::builder().endpoint(format!("https://{}", collector.address));
    (collector, builder)
}

#[test]
fn only_a_trusted_server_gets_the_figures() {
    let server = Identity::new();
    let (collector, builder) = serving(&server, None);
    let error = send_one(&mut builder.clone().build().unwrap()).unwrap_err();
    assert!(error.to_string().contains("certificate") && collector.received().is_empty(), "{error}");
    send_one(&mut builder.certificate(server.file("certificate")).build().unwrap()).unwrap();
    assert_eq!(metrics(&collector.received())[0].name, "disk_free");
}

#[test]
fn a_client_can_show_a_certificate() {
    let (server, client) = (Identity::new(), Identity::new());
    let (collector, builder) = serving(&server, Some(&client));
    let builder = builder.certificate(server.file("certificate"));
    assert!(send_one(&mut builder.clone().build().unwrap()).is_err());
    send_one(
        &mut builder.client_certificate(client.file("certificate"), client.file("key")).build().unwrap(),
    )
    .unwrap();
    assert_eq!(collector.received().len(), 1);
}

#[test]
fn a_wrong_file_is_refused_when_the_sink_is_built() {
    let (own, other) = (Identity::new(), Identity::new());
    let builder = || serving(&own, None).1;
    for (builder, message) in [
        (builder().certificate(own.file("none")), "certificate: cannot read the file"),
        (builder().certificate(own.file("key")), "holds no certificate"),
        (
            builder().client_certificate(own.file("certificate"), own.file("certificate")),
            "holds no private key",
        ),
        (
            builder().client_certificate(own.file("certificate"), other.file("key")),
            "client.key: the key does not suit",
        ),
    ] {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

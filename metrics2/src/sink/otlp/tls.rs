//! Certificates for https.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::given::OptionValue;
use crate::config::{ConfigError, local_path};

const MAX_FILE_BYTES: u64 = 4 << 20;

type PemFile<'a> = OptionValue<'a, PathBuf>;

pub(super) fn config(
    trusted: Option<PemFile<'_>>,
    certificate: Option<PemFile<'_>>,
    key: Option<PemFile<'_>>,
) -> Result<TlsConfig, ConfigError> {
    // The program's own choice of cryptography wins, and ours is not made the default.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is far lighter to build than aws-lc"
    )]
    let provider = CryptoProvider::get_default()
        .cloned()
        .unwrap_or_else(|| Arc::new(rustls::crypto::ring::default_provider()));
    let roots = match trusted {
        Some(file) => RootCerts::new_with_certs(&for_ureq(&certificates(&file)?)),
        None => RootCerts::WebPki,
    };
    let identity = match (certificate, key) {
        (Some(certificate), Some(key)) => Some(identity(&certificate, &key, &provider)?),
        (Some(one), None) | (None, Some(one)) => {
            return Err(one.origin.invalid("a client's certificate and its key must be given together"));
        }
        (None, None) => None,
    };
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(roots)
        .client_cert(identity)
        .build())
}

fn identity(
    certificate: &PemFile<'_>,
    key: &PemFile<'_>,
    provider: &CryptoProvider,
) -> Result<ClientCert, ConfigError> {
    let (chain, pem) = (certificates(certificate)?, read(key)?);
    let (Ok(der), Ok(private)) = (PrivateKeyDer::from_pem_slice(&pem), PrivateKey::from_pem(&pem)) else {
        return Err(key.origin.invalid("the file holds no private key in PEM"));
    };
    // ureq would find this out only as it connects, and panic.
    CertifiedKey::from_der(chain.clone(), der, provider)
        .map_err(|error| key.origin.invalid(format!("the key does not suit the certificate: {error}")))?;
    Ok(ClientCert::new_with_certs(&for_ureq(&chain), private))
}

fn certificates(file: &PemFile<'_>) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
    let all: Option<Vec<_>> = CertificateDer::pem_slice_iter(&read(file)?).map(Result::ok).collect();
    all.filter(|all| !all.is_empty())
        .ok_or_else(|| file.origin.invalid("the file holds no certificate in PEM"))
}

fn for_ureq(certificates: &[CertificateDer<'_>]) -> Vec<Certificate<'static>> {
    certificates.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}

/// The error does not show the path, since people put the key itself there by mistake.
fn read(file: &PemFile<'_>) -> Result<Vec<u8>, ConfigError> {
    let path = file.value.to_str().map_or(file.value.as_path(), |text| local_path(text).as_ref());
    let mut bytes = Vec::new();
    match File::open(path).and_then(|opened| opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= MAX_FILE_BYTES => Ok(bytes),
        Ok(_) => Err(file.origin.invalid(format!("the file has more than {} MiB", MAX_FILE_BYTES >> 20))),
        Err(error) => Err(file.origin.invalid(format!("cannot read the file: {error}"))),
    }
}

//! Whom the program trusts, and the certificate that it shows.

use crate::text_file;
use hyper_rustls::ConfigBuilderExt;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};

#[derive(Clone, Default, clap::Args)]
pub struct TlsOptions {
    /// Trust the certificates in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// A client certificate in PEM, with its chain, and its key unless --cert-key names that
    #[arg(short = 'E', long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The client certificate's private key, in PEM and not encrypted
    #[arg(long, value_name = "FILE", requires = "cert")]
    cert_key: Option<PathBuf>,
}

pub struct Tls {
    pub to_servers: ClientConfig,
    /// As in curl, the options are not about proxies.
    pub to_proxies: ClientConfig,
}

impl Tls {
    pub fn of_system() -> Self {
        // A machine without root certificates can still fetch plain http.
        let builder = (builder().with_native_roots())
            .unwrap_or_else(|_| builder().with_root_certificates(RootCertStore::empty()));
        let config = builder.with_no_client_auth();
        Self { to_servers: config.clone(), to_proxies: config }
    }

    pub fn read(options: &TlsOptions) -> Result<Self, String> {
        let mut tls = Self::of_system();
        if let Some(path) = &options.cacert {
            let mut roots = RootCertStore::empty();
            if roots.add_parsable_certificates(certificates(path, &pem(path)?)?).0 == 0 {
                return Err(unusable(path, "none of its certificates can be read"));
            }
            tls.to_servers = builder().with_root_certificates(roots).with_no_client_auth();
        }
        if let Some(path) = &options.cert {
            let text = pem(path)?;
            let chain = certificates(path, &text)?;
            let (key_path, text) = match &options.cert_key {
                Some(path) => (path, pem(path)?),
                None => (path, text),
            };
            let key = PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|_| {
                unusable(
                    key_path,
                    "it holds no private key in PEM that is not encrypted; --cert-key names one",
                )
            })?;
            let roots = builder().with_root_certificates(RootCertStore::empty());
            let identity =
                roots.with_client_auth_cert(chain, key).map_err(|it| unusable(path, it))?;
            tls.to_servers.client_auth_cert_resolver = identity.client_auth_cert_resolver;
        }
        Ok(tls)
    }
}

#[allow(deprecated, reason = "ring, the provider here, has no post-quantum key exchange")]
fn builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder()
}

/// Without the indentation that a paste from YAML brings.
fn pem(path: &Path) -> Result<String, String> {
    Ok(text_file::lines(&text_file::read(path)?).map(|(_, line)| format!("{line}\n")).collect())
}

fn certificates(path: &Path, pem: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(all) if all.is_empty() => Err(unusable(path, "it holds no certificate in PEM")),
        // The error would quote the file, which may hold a key.
        all => all.map_err(|_| unusable(path, "its PEM is damaged")),
    }
}

fn unusable(path: &Path, problem: impl Display) -> String {
    format!("cannot use {}: {problem}", path.display())
}

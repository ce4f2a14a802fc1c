//! A blocking HTTP client, for what would be slow or impossible with kubectl.

use http_body_util::BodyExt;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use super::RUNTIME;

#[derive(Clone)]
pub struct Http(pub kube::Client);

impl Http {
    pub fn new(url: &str, authority: &str, token: Option<&str>) -> Self {
        let mut config = kube::Config::new(url.parse().unwrap());
        let roots =
            CertificateDer::pem_slice_iter(authority.as_bytes()).map(|der| der.unwrap().to_vec());
        config.root_cert = Some(roots.collect());
        config.auth_info.token = token.map(Into::into);
        config.proxy_url = None;
        config.default_retry = false;
        let _runtime = RUNTIME.enter();
        Self(config.try_into().unwrap())
    }

    /// The status is 0 if there was no answer.
    pub fn send(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> (u16, String) {
        let content_type =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request =
            http::Request::builder().method(method).uri(path).header("content-type", content_type);
        let exchange = async {
            let response = self.0.send(request.body(body.into().into()).unwrap()).await?;
            let status = response.status().as_u16();
            Ok::<_, kube::Error>((
                status,
                String::from_utf8_lossy(&response.into_body().collect().await?.to_bytes())
                    .into_owned(),
            ))
        };
        RUNTIME.block_on(exchange).unwrap_or_else(|error| (0, format!("{error:?}")))
    }

    #[track_caller]
    pub fn json(&self, method: &str, path: &str, body: &Value) -> Value {
        let (status, text) =
            self.send(method, path, if body.is_null() { String::new() } else { body.to_string() });
        assert!((200..300).contains(&status), "{method} {path} gave {status}: {text}");
        serde_json::from_str(&text).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.json("GET", path, &Value::Null)
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path)["items"].take()).unwrap_or_default()
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.json("POST", &collection_of(object), object)
    }
}

pub fn collection_of(object: &Value) -> String {
    let (api_version, kind) =
        (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap().to_lowercase());
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let namespace = object["metadata"]["namespace"]
        .as_str()
        .map(|name| format!("/namespaces/{name}"))
        .unwrap_or_default();
    format!(
        "/{root}/{api_version}{namespace}/{kind}{}",
        if kind.ends_with('s') { "es" } else { "s" }
    )
}

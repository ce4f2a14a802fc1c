//! `make demo`: starts `plimsoll serve` on `cluster.yaml` and sends it the five examples, as an API server would.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const EXAMPLES: [&str; 5] = [
    "elasticsearch/statefulset.yaml",
    "nacos/nacos.yaml",
    "memory/deployment.yaml",
    "scrape/websocket.yaml",
    "kubesphere/console-save.yaml",
];

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let binary = std::env::args().nth(1).ok_or("usage: demo PATH-TO-PLIMSOLL")?;
    let (examples, scratch) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("examples"), tempfile::tempdir()?);
    let (_server, client) = start(&binary, &examples.join("cluster.yaml"), scratch.path())?;
    let stored = objects(&examples.join("cluster.yaml"))?;

    for example in EXAMPLES {
        let mut object = objects(&examples.join(example))?.pop().ok_or("an example is empty")?;
        let old = stored.iter().find(|old| {
            old["kind"] == object["kind"] && old["metadata"]["name"] == object["metadata"]["name"]
        });
        println!("\n=== examples/{example}");
        for path in ["/mutate", "/validate"] {
            let request =
                http::Request::post(path).body(review(&object, old).to_string().into_bytes())?;
            let response = client.request::<Value>(request).await?["response"].take();
            show(path, &response, &mut object)?;
        }
    }
    Ok(())
}

fn start(binary: &str, snapshot: &Path, scratch: &Path) -> Result<(Server, kube::Client)> {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
    let (certificate, key) = (scratch.join("tls.crt"), scratch.join("tls.key"));
    std::fs::write(&certificate, issued.cert.pem())?;
    std::fs::write(&key, issued.signing_key.serialize_pem())?;

    let mut command = Command::new(binary);
    command
        .args([
            "serve",
            "--listen=127.0.0.1:0",
            "--ops-listen=127.0.0.1:0",
            "--log-format=json",
            "--cluster",
        ])
        .arg(snapshot);
    let mut server = Server(
        command
            .arg("--tls-cert")
            .arg(certificate)
            .arg("--tls-key")
            .arg(key)
            .stderr(Stdio::piped())
            .spawn()?,
    );
    for line in BufReader::new(server.0.stderr.as_mut().ok_or("no log")?).lines() {
        let line = line?;
        if let Some(address) =
            serde_json::from_str::<Value>(&line).map_err(|_| line.clone())?["listen"].as_str()
        {
            println!("plimsoll is serving https://{address} on the snapshot examples/cluster.yaml");
            let mut config = kube::Config::new(format!("https://{address}").parse()?);
            config.root_cert = Some(vec![issued.cert.der().to_vec()]);
            return Ok((server, config.try_into()?));
        }
    }
    Err("the server did not start".into())
}

fn objects(path: &Path) -> Result<Vec<Value>> {
    Ok(serde_saphyr::from_multiple(&std::fs::read_to_string(path)?)?)
}

fn review(object: &Value, old: Option<&Value>) -> Value {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let request = json!({
        "uid": "demo",
        "kind": {"group": group, "version": version, "kind": object["kind"]},
        "namespace": object["metadata"]["namespace"].as_str().unwrap_or("default"),
        "name": object["metadata"]["name"],
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "object": object,
        "oldObject": old,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

/// Prints a response, and applies its patch.
fn show(path: &str, response: &Value, object: &mut Value) -> Result<()> {
    if let Some(patch) = response["patch"].as_str() {
        let patch: json_patch::Patch = serde_json::from_slice(&BASE64_STANDARD.decode(patch)?)?;
        println!("patched:");
        patch.iter().for_each(|operation| println!("  {}", json!(operation)));
        json_patch::patch(object, &patch)?;
    }
    for warning in response["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        println!("warning: {warning}");
    }
    match response["status"]["message"].as_str() {
        Some(denial) => println!("denied: {denial}"),
        None if path == "/validate" => println!("allowed"),
        None => {}
    }
    Ok(())
}

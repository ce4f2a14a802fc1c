//! Peak memory under more reviews at once than it can answer.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::future::join_all;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::json;

use crate::harness::objects::{With, workload};
use crate::harness::server::review;
use crate::harness::{RUNTIME, Shell};
use crate::load::Latencies;
use crate::synthetic::Synthetic;
use crate::{feeder, load};

const CONNECTIONS: usize = 60;
const STREAMS: usize = 250;

pub fn run() {
    let shell = Shell::new();
    let (_feeder, server) = feeder::start(&shell, Synthetic::of(5));
    let env: Vec<_> =
        (0..800).map(|n| json!({"name": format!("SETTING_{n}"), "value": "abc"})).collect();
    let mut object = workload("Deployment", "big", 1).requesting("memory", "999Gi");
    object["spec"]["template"]["spec"]["containers"][0]["env"] = env.into();
    let body = Bytes::from(review(&object, None).to_string());
    let end = Instant::now() + Duration::from_secs(10);

    let connection = async |_| {
        let stream = TokioIo::new(load::connect(server.ip, &server.certificate, b"h2").await);
        let (sender, driver) =
            hyper::client::conn::http2::handshake(TokioExecutor::new(), stream).await.unwrap();
        tokio::spawn(driver);
        let stream = async |_| {
            let (mut sender, mut answers) = (sender.clone(), Vec::new());
            while Instant::now() < end {
                let request = http::Request::post("https://bench/validate")
                    .header("content-length", body.len());
                let started = Instant::now();
                // 0 is a stream that was reset.
                let mut status = 0;
                if let Ok(response) =
                    sender.send_request(request.body(Full::new(body.clone())).unwrap()).await
                {
                    status = response.status().as_u16();
                    let _ = response.into_body().collect().await;
                }
                answers.push((status, started.elapsed()));
            }
            answers
        };
        join_all((0..STREAMS).map(stream)).await.concat()
    };
    let mut by_status = BTreeMap::<_, Vec<_>>::new();
    for (status, took) in RUNTIME.block_on(join_all((0..CONNECTIONS).map(connection))).concat() {
        by_status.entry(status).or_default().push(took);
    }
    let peak = server.process.memory("VmHWM") / 1024;
    println!(
        "{} byte reviews on {CONNECTIONS} connections of {STREAMS} streams: at most {peak} MiB",
        body.len()
    );
    for (status, took) in by_status {
        let took = Latencies::new(took);
        println!("  status {status}: {}, median {:.0?}", took.count(), took.percentile(50));
    }
}

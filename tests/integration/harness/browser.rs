//! Headless Firefox, through geckodriver. It resolves no host, and its proxy is a closed port on loopback.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::http::Http;
use super::process::Process;
use super::{Shell, eventually, tools};

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
/// Firefox loads its toolkit even when it shows no window.
const PACKAGES: [&str; 6] = ["firefox", "geckodriver", "gtk3", "alsa-lib", "dbus", "xorg-libxtst"];

pub struct Browser {
    driver: Http,
    session: String,
    _process: Process,
}

impl Browser {
    pub fn open(shell: &Shell, file: &str) -> Self {
        let geckodriver = tools::extra("geckodriver", &PACKAGES);
        let (app, libraries) =
            (geckodriver.with_file_name("FirefoxApp"), geckodriver.with_file_name("../lib"));
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = shell.command(&geckodriver);
        command
            .arg(format!("--port={}", address.port()))
            .args(["--profile-root=.", "--allow-system-access"]);
        if app.exists() {
            command.arg("--binary").arg(app.join("firefox"));
            command.env("LD_LIBRARY_PATH", std::env::join_paths([app, libraries]).unwrap());
        }
        let process = Process::spawn(&mut command, &shell.path("geckodriver.log"));
        let driver = Http::new(&format!("http://{address}"), "", None);
        eventually("geckodriver listens", || driver.send("GET", "/status", "").0 == 200);

        let options = json!({
            "args": ["--headless", "--width=1280", "--height=900"],
            "prefs": {"network.dns.disabled": true, "network.proxy.failover_direct": false, "network.proxy.allow_bypass": false},
        });
        let nowhere =
            json!({"proxyType": "manual", "httpProxy": "127.0.0.1:9", "sslProxy": "127.0.0.1:9"});
        let wanted = json!({"moz:firefoxOptions": options, "proxy": nowhere});
        let created =
            driver.json("POST", "/session", &json!({"capabilities": {"alwaysMatch": wanted}}));
        let session = format!("/session/{}", created["value"]["sessionId"].as_str().unwrap());
        let browser = Self { driver, session, _process: process };
        browser.post("url", &json!({"url": format!("file://{}", shell.path(file).display())}));
        browser
    }

    fn post(&self, path: &str, body: &Value) -> Value {
        self.driver.json("POST", &format!("{}/{path}", self.session), body)["value"].take()
    }

    /// The text of each element that a reader can see, with its spacing folded.
    pub fn visible(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].filter(one => one.checkVisibility())
                      .map(one => one.innerText.trim().split(/\\s+/).join(' '))";
        serde_json::from_value(
            self.post("execute/sync", &json!({"script": script, "args": [selector]})),
        )
        .unwrap()
    }

    fn element(&self, selector: &str) -> String {
        let found = self.post("element", &json!({"using": "css selector", "value": selector}));
        format!("element/{}", found[ELEMENT].as_str().unwrap())
    }

    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.element(selector)), &json!({}));
    }

    pub fn type_into(&self, selector: &str, text: &str) {
        self.post(&format!("{}/value", self.element(selector)), &json!({"text": text}));
    }

    /// Errors of the page's script, and the elements that would load something.
    pub fn faults(&self) -> Vec<String> {
        let script = "return Services.console.getMessageArray().map(entry => entry.message)";
        self.post("moz/context", &json!({"context": "chrome"}));
        let console = self.post("execute/sync", &json!({"script": script, "args": []}));
        self.post("moz/context", &json!({"context": "content"}));
        let mut lines: Vec<String> = serde_json::from_value(console).unwrap();
        lines.retain(|line| line.contains("{file: \"file:"));
        let script = "return [...document.querySelectorAll('[src], [srcset], link, object')].map(element => element.outerHTML)";
        let loaders = self.post("execute/sync", &json!({"script": script, "args": []}));
        lines.extend(serde_json::from_value::<Vec<String>>(loaders).unwrap());
        lines
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.driver.send("DELETE", &self.session, "");
    }
}

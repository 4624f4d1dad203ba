//! A headless Chromium, driven as a person would drive it, through WebDriver.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{block_on, eventually, folder_with};

/// WebDriver's name for the id of an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
];

/// Chromium needs dozens of libraries, so it is installed, and not unpacked like the other tools.
static IS_INSTALLED: LazyLock<bool> = LazyLock::new(|| {
    let script = r#"
        [ "$(id -u)" = 0 ] || sudo="sudo -n"
        apt="$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300"
        $apt update && $apt install --no-install-recommends chromium chromium-driver fonts-dejavu-core >/dev/null"#;
    let install = || Command::new("sh").args(["-c", script]).stdin(Stdio::null()).status();
    folder_with("chromedriver", []).is_some() || install().is_ok_and(|status| status.success())
});

/// A browser with one tab. Elements are named by CSS selectors. It is closed when dropped.
pub struct Browser {
    driver: Child,
    client: reqwest::Client,
    session: String,
    _folder: TempDir,
}

impl Browser {
    /// Starts one, and opens a page.
    pub fn open(url: &str) -> Self {
        assert!(*IS_INSTALLED, "put Chromium's chromedriver on PATH");
        let folder = tempfile::tempdir().expect("a temporary folder can be made");
        let log = folder.path().join("log");
        let file = File::create(&log).expect("the log can be made");
        let mut flags = FLAGS.map(str::to_owned).to_vec();
        flags.push(format!("--user-data-dir={}", folder.path().join("profile").display()));
        // It does not start as root otherwise.
        flags.extend(file.metadata().is_ok_and(|own| own.uid() == 0).then(|| "--no-sandbox".to_owned()));
        let driver = Command::new("chromedriver").arg("--port=0").stdout(file).stderr(Stdio::null()).spawn();
        let driver = driver.expect("chromedriver starts");
        let port: u16 = eventually("chromedriver to listen", || {
            let said = std::fs::read_to_string(&log).unwrap_or_default();
            let port = said.split("successfully on port ").nth(1).and_then(|rest| rest.split_once('.'));
            port.and_then(|(port, _)| port.parse().ok()).ok_or(said.clone())
        });
        // An error only says that it is installed already.
        #[allow(deprecated)]
        drop(rustls::crypto::ring::default_provider().install_default());
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(90));
        let client = client.build().expect("a client can be made");
        let mut browser =
            Self { driver, client, session: format!("http://127.0.0.1:{port}/session"), _folder: folder };
        let wanted = json!({"acceptInsecureCerts": true, "goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap_or_default());
        browser.resize(1280, 800);
        browser.go(url);
        browser
    }

    fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value, String> {
        let request = self.client.request(method, format!("{}{path}", self.session)).body(body.to_string());
        let text =
            block_on(async { request.send().await?.text().await }).map_err(|error| format!("{error:?}"))?;
        let value = serde_json::from_str::<Value>(&text).map_err(|_| text.clone())?["value"].take();
        if value["error"].is_string() { Err(value["message"].to_string()) } else { Ok(value) }
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        self.send(Method::POST, path, &body).expect("the browser obeys")
    }

    /// Goes to an address.
    #[track_caller]
    pub fn go(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// Sets the size of what the page sees.
    #[track_caller]
    pub fn resize(&self, width: u32, height: u32) {
        let size = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.emulate("setDeviceMetricsOverride", size);
    }

    /// Sends a command of the DevTools' `Emulation` domain.
    #[track_caller]
    pub fn emulate(&self, command: &str, parameters: Value) {
        self.post("/goog/cdp/execute", json!({"cmd": format!("Emulation.{command}"), "params": parameters}));
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The visible text of the elements, with single spaces.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let text =
            self.eval(&format!("{all}.filter(e => e.checkVisibility()).map(e => e.innerText).join(' ')"));
        text.as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Waits until the elements show this text, and returns all that they show.
    #[track_caller]
    pub fn shows(&self, selector: &str, wanted: &str) -> String {
        eventually(&format!("{wanted:?} in {selector}"), || {
            let text = self.text(selector);
            if text.contains(wanted) { Ok(text) } else { Err(format!("{text:?} of {:?}", self.text("body"))) }
        })
    }

    /// Waits for an element, and clicks it.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        eventually(&format!("a click on {selector}"), || {
            let found =
                self.send(Method::POST, "/element", &json!({"using": "css selector", "value": selector}))?;
            let id = found[ELEMENT].as_str().unwrap_or_default();
            self.send(Method::POST, &format!("/element/{id}/click"), &json!({}))
        });
    }

    /// Presses a key for each character; a tab and a newline stand for their keys.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        let keys = keys.replace('\t', "\u{e004}").replace('\n', "\u{e007}");
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|what| json!({"type": what, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.post("/actions", json!({"actions": [keyboard]}));
    }

    /// Checks that the page does not scroll sideways at its present width.
    #[track_caller]
    pub fn assert_fits(&self) {
        let fits = self.eval("document.documentElement.scrollWidth <= innerWidth");
        assert_eq!(fits, true, "it scrolls sideways: {}", self.text("h1"));
    }

    /// Whether the top of the first such element is on the screen.
    #[track_caller]
    pub fn is_in_sight(&self, selector: &str) -> bool {
        let top = format!("document.querySelector({}).getBoundingClientRect().top", json!(selector));
        self.eval(&format!("{top} >= 0 && {top} < innerHeight")) == true
    }

    /// Enters a token into the form that asks for one.
    #[track_caller]
    pub fn sign_in(&self, token: &str) {
        self.shows("h1", "This page needs a token");
        self.eval(&format!("document.activeElement.value = {}", json!(token)));
        self.press("\n");
    }

    /// The errors in the console since the last call: exceptions, failed requests, breaches of the policy.
    #[track_caller]
    pub fn errors(&self) -> Vec<String> {
        let entries = self.post("/se/log", json!({"type": "browser"}));
        entries.as_array().into_iter().flatten().map(|entry| entry["message"].to_string()).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.send(Method::DELETE, "", &json!({})));
        drop(self.driver.kill().and_then(|()| self.driver.wait()));
    }
}

//! A server on loopback with the routes that examples/uptime/SYNCING.md lists. It refuses any other field.

use std::sync::{Arc, Mutex, MutexGuard};

use orkestra_tests::*;

pub const TOKEN: &str = "hunt-token-1";
const FIELDS: [&str; 7] = ["name", "type", "interval", "enabled", "project_id", "external_id", "config"];

type Fault = Box<dyn FnMut(&Hit) -> Option<Answer> + Send>;

#[derive(Default)]
pub struct State {
    pub projects: Vec<Value>,
    pub services: Vec<Value>,
    /// Answers in the server's place, if it returns something.
    pub fault: Option<Fault>,
    /// So many of the next creates of a service are stored, and then answered with 502.
    pub lost_answers: usize,
    last_id: u64,
}

pub struct UptimeHunt {
    pub hook: Webhook,
    state: Arc<Mutex<State>>,
}

impl UptimeHunt {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        Self { hook: Webhook::start(move |hit| shared.lock().unwrap().answer(hit)), state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn fail(&self, fault: impl FnMut(&Hit) -> Option<Answer> + Send + 'static) {
        self.state().fault = Some(Box::new(fault));
    }

    /// Waits until the services have exactly these values of a field, in any order.
    #[track_caller]
    pub fn has(&self, pointer: &str, wanted: &[&str]) -> Vec<Value> {
        eventually(&format!("the services {wanted:?}"), || {
            let mut services = self.state().services.clone();
            let text = |service: &Value| service.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
            services.sort_by_key(text);
            let is_right = services.iter().map(text).eq(wanted.iter().map(|it| Some((*it).to_owned())));
            if is_right { Ok(services) } else { Err(json!(services).to_string()) }
        })
    }

    /// Each write so far, as `METHOD PATH BODY`.
    pub fn writes(&self) -> Vec<String> {
        let writes = self.hook.hits("/").into_iter().filter(|hit| hit.method != "GET");
        writes.map(|hit| format!("{} {} {}", hit.method, hit.path, hit.body).trim().to_owned()).collect()
    }

    pub fn lists(&self) -> usize {
        self.hook.hits("/services").iter().filter(|hit| hit.method == "GET").count()
    }

    /// Waits until a whole sync has begun and ended after now.
    #[track_caller]
    pub fn next_sync(&self) {
        let before = self.lists();
        until("two more lists", || self.lists() >= before + 2);
    }
}

impl State {
    pub fn add(&mut self, mut service: Value) -> Value {
        self.last_id += 1;
        service["id"] = self.last_id.into();
        self.services.push(service.clone());
        service
    }

    fn answer(&mut self, hit: &Hit) -> Answer {
        if hit.header("authorization") != format!("Bearer {TOKEN}") {
            return Answer::new(401, "");
        }
        if let Some(answer) = self.fault.as_mut().and_then(|fault| fault(hit)) {
            return answer;
        }
        let body = hit.json();
        if body.as_object().is_some_and(|fields| fields.keys().any(|key| !FIELDS.contains(&&**key))) {
            return Answer::new(422, "unknown field");
        }
        let at = self.services.iter().position(|one| hit.path == format!("/services/{}", one["id"]));
        match (&*hit.method, &*hit.path, at) {
            ("GET", "/services", _) => Answer::ok(json!({"data": self.services})),
            ("GET", "/projects", _) => {
                let count = |id: &Value| self.services.iter().filter(|one| one["project_id"] == *id).count();
                let counted = |it: &Value| json!({"id": it["id"], "name": it["name"], "service_count": count(&it["id"])});
                Answer::ok(json!({"data": self.projects.iter().map(counted).collect::<Value>()}))
            }
            ("POST", "/projects", _) if self.projects.iter().all(|one| one["name"] != body["name"]) => {
                self.projects.push(json!({"id": 100 + self.projects.len(), "name": body["name"]}));
                Answer::new(201, "{}")
            }
            ("POST", "/services", _) => {
                self.add(body);
                let is_lost = self.lost_answers > 0;
                self.lost_answers -= usize::from(is_lost);
                Answer::new(if is_lost { 502 } else { 201 }, "{}")
            }
            ("PATCH", _, Some(at)) => {
                self.services[at]
                    .as_object_mut()
                    .unwrap()
                    .extend(body.as_object().cloned().unwrap_or_default());
                Answer::ok("{}")
            }
            ("DELETE", _, Some(at)) => {
                self.services.remove(at);
                Answer::new(204, "")
            }
            _ => Answer::new(404, ""),
        }
    }
}

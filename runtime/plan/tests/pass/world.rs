//! A world of plain values. It stores what it is given and checks nothing, so it shows what a pass
//! decides, not what an API server would make of that.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use jiff::Timestamp;
use orkestra_plan::events::Interest;
use orkestra_plan::notes::Host;
use orkestra_plan::pass::{self, Cause, Memory, Report};
use orkestra_plan::schema::{self, Kind};
use orkestra_plan::{
    Children, Figures, KindName, Lookup, Object, Operator, Pick, Place, Reads, Refusal, Reply, Request,
    World, Write, marks,
};
use serde_json::{Value, json};

/// The objects around one CR, a `Widget` named `w`.
pub struct Values<'a> {
    operator: &'a Operator,
    widget: Arc<Kind>,
    /// By kind and key.
    objects: Mutex<BTreeMap<(String, String), Value>>,
    writes: Mutex<Vec<Value>>,
    random: Mutex<fastrand::Rng>,
    /// Whether a pass gets whole objects instead of only what the operator says it reads.
    pub whole: bool,
    pub now: Timestamp,
    /// Whether another CR has every `unique` value.
    pub crowded: bool,
}

impl<'a> Values<'a> {
    pub fn new(operator: &'a Operator, spec: Value) -> Self {
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {
            "group": "example.test",
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{
                "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": open, "status": open}}},
            }],
        }});
        let world = Self {
            operator,
            widget: Arc::new(schema::from_crd(&crd, None).unwrap()),
            objects: Mutex::default(),
            writes: Mutex::default(),
            random: Mutex::new(fastrand::Rng::with_seed(1)),
            whole: false,
            now: "2030-01-07T12:00:00Z".parse().unwrap(),
            crowded: false,
        };
        let labels = json!({"example.test/tier": "gold", "team": "a"});
        let mut cr = json!({"kind": "Widget", "metadata": {"name": "w", "generation": 1, "labels": labels}});
        cr["spec"] = spec;
        world.put(cr);
        world
    }

    /// Stores an object in the CR's namespace.
    pub fn put(&self, mut object: Value) {
        let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap());
        let (key, uid) = ((kind.to_owned(), format!("home/{name}")), format!("{kind}-{name}"));
        merge(&mut object, &json!({"metadata": {"namespace": "home", "uid": uid, "resourceVersion": "1"}}));
        self.objects.lock().unwrap().insert(key, object);
    }

    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.objects.lock().unwrap().get(&(kind.into(), format!("home/{name}"))).cloned().unwrap_or_default()
    }

    pub fn status(&self) -> Value {
        self.get("Widget", "w")["status"].take()
    }

    /// One pass, as the first after a start.
    pub fn pass(&self) -> Report {
        let cr = self.decode(&self.widget, &self.get("Widget", "w"), &self.operator.primary.reads);
        let mut memory = Memory::default();
        let pass = pin!(pass::run(self.operator, &self.widget, cr, Cause::NONE, &mut memory, self));
        match pass.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(report) => report,
            Poll::Pending => panic!("nothing in this world waits"),
        }
    }

    /// The writes since this was last called.
    pub fn take_writes(&self) -> Vec<Value> {
        std::mem::take(&mut self.writes.lock().unwrap())
    }

    fn decode(&self, kind: &Arc<Kind>, object: &Value, reads: &Reads) -> Arc<Object> {
        let reads = if self.whole { &Reads::whole() } else { reads };
        Arc::new(Object::decode(kind, &object.to_string(), reads).unwrap())
    }

    fn find(&self, name: &KindName) -> Option<Arc<Kind>> {
        let is_widget = name.name.eq_ignore_ascii_case("widget");
        if is_widget { Some(self.widget.clone()) } else { schema::built_in_named(&name.name) }
    }

    fn list(&self, kind: &Arc<Kind>, reads: &Reads, is_wanted: impl Fn(&Value) -> bool) -> Vec<Arc<Object>> {
        let objects = self.objects.lock().unwrap();
        let of_kind = objects.iter().filter(|((name, _), _)| *name == kind.type_ref.kind);
        of_kind
            .filter(|(_, one)| is_wanted(&one["metadata"]))
            .map(|(_, one)| self.decode(kind, one, reads))
            .collect()
    }

    fn reads_of(&self, kind: &Kind) -> Reads {
        let child = self.operator.child_kinds.iter().find(|child| child.name.name == kind.type_ref.kind);
        child.map_or_else(|| self.operator.primary.reads.clone(), |child| child.reads(kind))
    }
}

fn merge(target: &mut Value, patch: &Value) {
    let Some(patch) = patch.as_object() else { return *target = patch.clone() };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in patch {
        match value {
            Value::Null => _ = target.as_object_mut().unwrap().remove(key),
            value => merge(&mut target[key], value),
        }
    }
}

/// Every path of a body, as `managedFields` lists them.
fn fields(body: &Value) -> Value {
    let entries = body.as_object().into_iter().flatten();
    Value::Object(entries.map(|(key, value)| (format!("f:{key}"), fields(value))).collect())
}

impl Host for Values<'_> {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.random.lock().unwrap().fill(bytes);
    }

    fn operates(&self, _: &str, _: &str) -> bool {
        false
    }
}

impl World for Values<'_> {
    async fn kind(&self, name: &KindName) -> Result<Option<Arc<Kind>>, Refusal> {
        Ok(self.find(name))
    }

    fn children(&self, child_kind: usize) -> Result<Option<Children>, Refusal> {
        let child_kind = &self.operator.child_kinds[child_kind];
        let is_child = |metadata: &Value| metadata["labels"][marks::OWNER_UID] == "Widget-w";
        let children =
            |kind| Children { objects: self.list(&kind, &child_kind.reads(&kind), is_child), kind };
        Ok(self.find(&child_kind.name).map(children))
    }

    fn events(&self, _: usize, _: Interest) -> Result<Vec<Arc<Object>>, Refusal> {
        Ok(Vec::new())
    }

    fn is_shared(&self, _: &str) -> bool {
        self.crowded
    }

    async fn look_up(&self, lookup: Lookup) -> Result<Vec<Arc<Object>>, Refusal> {
        Ok(self.list(&lookup.kind, &lookup.reads, |metadata| match &lookup.pick {
            Pick::Name(name) => metadata["name"] == *name,
            Pick::Labels(labels) => labels.iter().all(|(key, value)| metadata["labels"][key] == *value),
        }))
    }

    async fn fetch(&self, place: &Place) -> Result<Option<Arc<Object>>, Refusal> {
        let objects = self.objects.lock().unwrap();
        let found = objects.get(&(place.kind.type_ref.kind.clone(), place.key()));
        Ok(found.map(|found| self.decode(&place.kind, found, &Reads::whole())))
    }

    async fn write(&self, place: &Place, write: Write<'_>) -> Result<Option<Arc<Object>>, Refusal> {
        let key = (place.kind.type_ref.kind.clone(), place.key());
        let mut objects = self.objects.lock().unwrap();
        let record = |verb: &str, body: &Value| {
            self.writes.lock().unwrap().push(json!([verb, place.to_string(), body]));
        };
        match write {
            Write::Create(_) if objects.contains_key(&key) => {
                return Err(Refusal { code: 409, message: "it exists".into() });
            }
            Write::Create(body) | Write::Apply { body, .. } => {
                record("apply", body);
                let ours = json!({"manager": marks::MANAGER, "operation": "Apply", "fieldsV1": fields(body)});
                let uid = format!("{}-{}", key.0, place.name);
                let mut object = body.clone();
                let metadata = json!({"uid": uid, "resourceVersion": "1", "managedFields": [ours]});
                merge(&mut object, &json!({"metadata": metadata}));
                objects.insert(key.clone(), object);
            }
            Write::PatchStatus(patch, _) => {
                record("status", patch);
                merge(&mut objects.get_mut(&key).unwrap()["status"], patch);
            }
            Write::Patch(patch, _) => {
                record("patch", patch);
                merge(objects.get_mut(&key).unwrap(), patch);
            }
            Write::Delete(_) | Write::DeleteInForeground(_) => {
                record("delete", &Value::Null);
                objects.remove(&key);
            }
        }
        Ok(objects.get(&key).map(|object| self.decode(&place.kind, object, &self.reads_of(&place.kind))))
    }

    async fn rehearse(&self, _: &Place, _: &Value) -> Result<(), Refusal> {
        Ok(())
    }

    async fn call(&self, _: &Request) -> Result<Reply, String> {
        Err("this world has no network".into())
    }

    async fn sleep(&self, _: Duration) {}

    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn home_namespace(&self) -> &str {
        "orkestra"
    }

    fn figures(&self) -> Figures {
        Figures::default()
    }
}

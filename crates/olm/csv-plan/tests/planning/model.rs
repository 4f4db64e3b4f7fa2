//! Stored objects, with just enough of Kubernetes around them for plans to play out: preconditions, finalizers,
//! garbage collection, and pods that run unless their image is called "broken".

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use olm_csv_plan::{
    Action, Cluster, CopyContent, CopySource, Discovery, Inputs, Issued, Kind, Meta, Object, Plan, Scope, Settings,
    Target, Task, Write,
};
use serde_json::{Value, json};

pub struct Model {
    objects: BTreeMap<Target, (Value, Option<Arc<dyn Object>>)>,
    revision: u64,
    pub now: Timestamp,
    pub settings: Settings,
    pub server_version: Option<String>,
    pub discovery: Discovery,
    /// Whether Deployments and APIServices get a status by themselves.
    pub runs_pods: bool,
    /// Every write so far.
    pub log: Vec<Write>,
    /// How often a plan has read all the CSVs of a namespace, and so would be woken by a change to any.
    pub csv_lists: Cell<usize>,
    issued: RefCell<BTreeMap<String, Arc<Issued>>>,
}

pub fn at(kind: Kind, namespace: &str, name: &str) -> Target {
    Target::new(kind, namespace, name)
}

pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

impl Model {
    pub fn new() -> Self {
        let now: Timestamp = "2030-01-01T00:00:00Z".parse().unwrap();
        let settings = Settings { started: now, interval: SignedDuration::from_hours(1), ..Settings::default() };
        Self {
            objects: BTreeMap::new(),
            revision: 0,
            now,
            settings,
            server_version: Some("v1.34.3-eks-1".into()),
            discovery: Discovery::Served,
            runs_pods: true,
            log: Vec::new(),
            csv_lists: Cell::default(),
            issued: RefCell::default(),
        }
    }

    pub fn inputs(&self) -> Inputs<'_> {
        Inputs { cluster: self, settings: &self.settings, now: self.now }
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    pub fn find(&self, target: &Target) -> Option<&Value> {
        self.objects.get(target).map(|(object, _)| object)
    }

    pub fn object(&self, target: &Target) -> &Value {
        self.find(target).unwrap_or_else(|| panic!("there is no {target}"))
    }

    pub fn all(&self, kind: Kind) -> Vec<(Target, Value)> {
        let of_kind = self.objects.iter().filter(|(target, _)| target.kind == kind);
        of_kind.map(|(target, (object, _))| (target.clone(), object.clone())).collect()
    }

    pub fn create(&mut self, target: &Target, mut object: Value) {
        assert!(self.find(target).is_none(), "{target} exists");
        let identity = json!({"name": target.name, "namespace": target.namespace, "generation": 1,
            "uid": format!("uid-{}", self.revision), "creationTimestamp": self.now});
        json_patch::merge(&mut object, &json!({"metadata": identity}));
        self.store(target, object);
    }

    pub fn patch(&mut self, target: &Target, patch: Value) {
        self.edit(target, |object| json_patch::merge(object, &patch));
    }

    pub fn edit(&mut self, target: &Target, edit: impl FnOnce(&mut Value)) {
        let before = self.object(target).clone();
        let mut object = before.clone();
        edit(&mut object);
        if object["spec"] != before["spec"] {
            object["metadata"]["generation"] = (before["metadata"]["generation"].as_i64().unwrap() + 1).into();
        }
        if object != before {
            self.store(target, object);
        }
    }

    pub fn delete(&mut self, target: &Target) {
        let now = self.now;
        self.edit(target, |object| object["metadata"]["deletionTimestamp"] = json!(now));
    }

    fn store(&mut self, target: &Target, mut object: Value) {
        self.revision += 1;
        object["metadata"]["resourceVersion"] = self.revision.to_string().into();
        if object["metadata"]["deletionTimestamp"].is_string() && items(&object, "/metadata/finalizers").is_empty() {
            self.objects.remove(target);
        } else {
            let view =
                olm_csv_plan::decode(target.kind, &object.to_string()).unwrap_or_else(|e| panic!("{e}: {object}"));
            self.objects.insert(target.clone(), (object, view));
        }
    }

    pub fn apply(&mut self, write: &Write) {
        let target = &write.target;
        let stored = self.find(target).map(|object| text(object, "/metadata/resourceVersion").to_owned());
        let check = |revision: String| assert_eq!(stored, Some(revision), "a stale write: {write:?}");
        match write.action.clone() {
            Action::Create(object) => self.create(target, object),
            Action::Apply(_, object) if stored.is_none() => self.create(target, object),
            Action::Patch(patch) | Action::Apply(_, patch) => {
                patch["metadata"]["resourceVersion"].as_str().into_iter().for_each(|revision| check(revision.into()));
                self.patch(target, patch);
            }
            Action::Status(revision, status) => {
                check(revision.to_string());
                self.edit(target, |object| object["status"] = status);
            }
            Action::Delete { revision, .. } => {
                check(revision.to_string());
                self.delete(target);
            }
            Action::Vet(_) => {}
            Action::Rollout(rollout) => {
                let [new, _] = rollout.replacements(self.object(target));
                self.edit(target, |object| {
                    object["metadata"] = new["metadata"].clone();
                    object["spec"] = new["spec"].clone();
                });
            }
            Action::Copy { source, existing, .. } => {
                let source = CopySource::new(&self.object(&at(Kind::Csv, &source, &target.name)).to_string()).unwrap();
                let mut copy = json!(source.body(&target.namespace, None));
                copy["status"] = json!(source.status());
                match existing {
                    None => self.create(target, copy),
                    Some(_) => self.edit(target, |object| {
                        for part in ["/spec", "/status", "/metadata/labels", "/metadata/annotations"] {
                            *object.pointer_mut(part).unwrap() = copy.pointer(part).unwrap().clone();
                        }
                    }),
                }
            }
        }
        if target.kind == Kind::Secret {
            self.issued.borrow_mut().clear();
        }
        self.log.push(write.clone());
    }

    /// The tasks that a controller would have if it started now.
    pub fn tasks(&self) -> Vec<Task> {
        let views = self.objects.values().filter_map(|(_, view)| view.as_deref());
        let arising = views.flat_map(|view| Task::arising_from(view, &self.settings));
        arising.chain(Task::standing(&self.settings)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Plans a task and carries the plan out.
    pub fn run(&mut self, task: &Task) -> Plan {
        let plan = task.plan(&self.inputs());
        plan.writes.iter().for_each(|write| self.apply(write));
        plan
    }

    /// One round of what Kubernetes does by itself. Returns whether that was anything.
    pub fn tick(&mut self) -> bool {
        let before = self.revision;
        let uids: BTreeSet<_> =
            self.objects.values().map(|(object, _)| text(object, "/metadata/uid").to_owned()).collect();
        for (target, (object, _)) in self.objects.clone() {
            let owners = items(&object, "/metadata/ownerReferences");
            let live: Vec<_> = owners.iter().filter(|owner| uids.contains(text(owner, "/uid"))).collect();
            if live.is_empty() && !owners.is_empty() {
                self.delete(&target);
            } else if live.len() < owners.len() {
                self.patch(&target, json!({"metadata": {"ownerReferences": live}}));
            } else if self.runs_pods && target.kind == Kind::Deployment {
                let is_up = !text(&object, "/spec/template/spec/containers/0/image").contains("broken");
                let available =
                    json!({"type": "Available", "status": if is_up { "True" } else { "False" }, "message": "no pod"});
                let generation = &object["metadata"]["generation"];
                self.patch(&target, json!({"status": {"observedGeneration": generation, "conditions": [available]}}));
            } else if self.runs_pods && target.kind == Kind::ApiService {
                self.patch(&target, json!({"status": {"conditions": [{"type": "Available", "status": "True"}]}}));
            }
        }
        self.revision != before
    }

    /// Runs every task until none writes, letting up to `seconds` go by for those that wait on a timer.
    pub fn settle_within(&mut self, seconds: i64) {
        let end = self.now + SignedDuration::from_secs(seconds);
        for _ in 0..200 {
            let plans: Vec<_> = self.tasks().iter().map(|task| self.run(task)).collect();
            if self.tick() | plans.iter().any(|plan| !plan.writes.is_empty()) {
                continue;
            }
            match plans.iter().filter_map(|plan| plan.wake).min().filter(|wake| *wake <= end) {
                Some(wake) => self.now = wake,
                None => return,
            }
        }
        panic!("never comes to rest; the last writes: {:#?}", &self.log[self.log.len().saturating_sub(6)..]);
    }

    /// Long enough for every grace period, and too short for an install to time out.
    pub fn settle(&mut self) {
        self.settle_within(30);
    }
}

impl Cluster for Model {
    fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<Arc<dyn Object>> {
        self.objects.get(&at(kind, namespace, name))?.1.clone()
    }

    fn list(&self, kind: Kind, scope: Scope<'_>) -> Vec<Arc<dyn Object>> {
        if kind == Kind::Csv && !matches!(scope, Scope::Index(_)) {
            self.csv_lists.update(|count| count + 1);
        }
        let is_in_scope = |view: &Arc<dyn Object>| match scope {
            Scope::All => true,
            Scope::Namespace(namespace) => view.meta().namespace() == namespace,
            Scope::Index(wanted) => {
                let mut is_found = false;
                view.indexes(&mut |index| is_found |= index == wanted);
                is_found
            }
        };
        let of_kind = self.objects.range(at(kind, "", "")..).take_while(|(target, _)| target.kind == kind);
        of_kind.filter_map(|(_, (_, view))| view.clone()).filter(is_in_scope).collect()
    }

    fn serves(&self, _: Kind) -> bool {
        true
    }

    fn pods(&self, namespace: &str, _: &LabelSelector) -> Vec<Arc<dyn Object>> {
        self.list(Kind::Pod, Scope::Namespace(namespace))
    }

    fn copy_content(&self, copy: &Meta) -> CopyContent {
        CopyContent::of_copy(&self.object(&copy.target()).to_string()).unwrap()
    }

    fn server_version(&self, _: &str) -> Option<String> {
        self.server_version.clone()
    }

    fn discover(&self, _: &str, _: &str, _: &str) -> Discovery {
        self.discovery.clone()
    }

    fn read_live(&self, target: &Target) -> Option<Arc<Meta>> {
        self.find(target).map(|object| Arc::new(Meta::from_json(target.kind, &object.to_string()).unwrap()))
    }

    fn has_group_live(&self, namespace: &str) -> bool {
        !self.list(Kind::Group, Scope::Namespace(namespace)).is_empty()
    }

    fn issue(&self, namespace: &str, service: &str) -> Arc<Issued> {
        let new = || Arc::new(Issued::new(namespace, service, self.now).unwrap());
        self.issued.borrow_mut().entry(format!("{namespace}/{service}")).or_insert_with(new).clone()
    }
}

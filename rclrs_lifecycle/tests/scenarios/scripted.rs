//! A node whose hooks do what a scenario tells them to, and which writes down each one that runs.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use rclrs_lifecycle::{prelude::*, ros_env::std_msgs};

use crate::{ros::Ros, support::Remote};

pub(crate) type Text = std_msgs::msg::String;

pub(crate) fn text(data: impl Into<String>) -> Text {
    Text { data: data.into() }
}

pub(crate) fn texts(messages: Vec<Text>) -> Vec<String> {
    messages.into_iter().map(|message| message.data).collect()
}

type Action = Arc<dyn Fn(&Script, &mut Context<Scripted>) -> Result + Send + Sync>;

/// Hooks go by the names `configure`, `activate`, `deactivate`, `cleanup`, `shutdown` and `error`.
#[derive(Clone, Default)]
pub(crate) struct Script(Arc<Mutex<Lines>>);

#[derive(Default)]
struct Lines {
    actions: HashMap<&'static str, Action>,
    journal: Vec<String>,
    causes: Vec<String>,
    is_permanent: bool,
}

impl Script {
    pub(crate) fn on(
        &self,
        hook: &'static str,
        action: impl Fn(&Script, &mut Context<Scripted>) -> Result + Send + Sync + 'static,
    ) -> &Self {
        self.0
            .lock()
            .unwrap()
            .actions
            .insert(hook, Arc::new(action));
        self
    }

    pub(crate) fn succeed(&self, hook: &'static str) {
        self.0.lock().unwrap().actions.remove(hook);
    }

    /// Makes `on_error` choose Finalized.
    pub(crate) fn make_faults_permanent(&self) {
        self.0.lock().unwrap().is_permanent = true;
    }

    pub(crate) fn note(&self, entry: impl Into<String>) {
        self.0.lock().unwrap().journal.push(entry.into());
    }

    pub(crate) fn journal(&self) -> Vec<String> {
        self.0.lock().unwrap().journal.clone()
    }

    pub(crate) fn take_journal(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap().journal)
    }

    pub(crate) fn has(&self, entry: &str) -> bool {
        self.journal().iter().any(|noted| noted == entry)
    }

    /// [`has`](Self::has), to ask later and elsewhere.
    pub(crate) fn will_have(&self, entry: &'static str) -> impl Fn() -> bool + Send + 'static {
        let script = self.clone();
        move || script.has(entry)
    }

    /// What `on_error` has been told.
    pub(crate) fn causes(&self) -> Vec<String> {
        self.0.lock().unwrap().causes.clone()
    }

    pub(crate) fn options(&self, name: &str) -> NodeOptions {
        NodeOptions::new(name).resource(self.clone())
    }

    /// Starts a node named `node` and walks it to `state`, forgetting the hooks and events on the way.
    #[track_caller]
    pub(crate) fn start_in(&self, ros: &mut Ros, state: State) -> (NodeHandle<Scripted>, Remote) {
        self.start_with(ros, self.options("node"), state)
    }

    #[track_caller]
    pub(crate) fn start_with(
        &self,
        ros: &mut Ros,
        options: NodeOptions,
        state: State,
    ) -> (NodeHandle<Scripted>, Remote) {
        let (node, remote) = ros.start::<Scripted>(options);
        remote.walk_to(state);
        if state != State::Unconfigured {
            remote
                .events
                .until(|event| event.goal_state.id == state.id());
        }
        self.take_journal();
        (node, remote)
    }

    fn run(ctx: &mut Context<Scripted>, hook: &'static str) -> Result<Script> {
        let script = ctx.resource::<Script>()?.clone();
        script.note(hook);
        let action = script.0.lock().unwrap().actions.get(hook).cloned();
        action.map_or(Ok(()), |action| action(&script, ctx))?;
        Ok(script)
    }
}

pub(crate) struct Scripted {
    pub(crate) script: Script,
}

impl Scripted {
    /// A subscription callback that writes the message into the journal.
    pub(crate) fn note_text(&mut self, _: &mut Context<Self>, message: Text) -> Result {
        self.script.note(message.data);
        Ok(())
    }
}

impl LifecycleNode for Scripted {
    fn on_configure(ctx: &mut Context<Self>) -> Result<Self> {
        Script::run(ctx, "configure").map(|script| Self { script })
    }

    fn on_activate(&mut self, ctx: &mut Context<Self>) -> Result {
        Script::run(ctx, "activate").map(drop)
    }

    fn on_deactivate(&mut self, ctx: &mut Context<Self>) -> Result {
        Script::run(ctx, "deactivate").map(drop)
    }

    fn on_cleanup(&mut self, ctx: &mut Context<Self>) -> Result {
        Script::run(ctx, "cleanup").map(drop)
    }

    fn on_shutdown(_: Option<&mut Self>, ctx: &mut Context<Self>) -> Result {
        Script::run(ctx, "shutdown").map(drop)
    }

    fn on_error(_: Option<&mut Self>, ctx: &mut Context<Self>, cause: &Cause) -> Result<Recovery> {
        ctx.resource::<Script>()?
            .0
            .lock()
            .unwrap()
            .causes
            .push(cause.to_string());
        let is_permanent = Script::run(ctx, "error")?.0.lock().unwrap().is_permanent;
        Ok(if is_permanent {
            Recovery::Finalized
        } else {
            Recovery::Unconfigured
        })
    }
}

impl Drop for Scripted {
    fn drop(&mut self) {
        self.script.note("drop");
    }
}

//! Starts and stops the nodes of one process, on either backend.

use std::{sync::Arc, thread::JoinHandle, time::Duration};

use anyhow::{ensure, Context as _};
use parking_lot::Mutex;

use crate::{
    control::{self, Control, Exit, Lanes},
    names::Names,
    parameter::{split_arguments, Overrides, ParameterServices, ParameterStore},
    plain::{Identity, PlainNode, Registration},
    qos::MismatchWatch,
    runner::Runner,
    transport::{dds::Dds, memory::World, Bell, Lane, Mailbox, Platform, Wire},
    Clock, Context, LifecycleNode, Logger, NodeHandle, NodeOptions, Result, Transition,
};

pub(crate) enum Backend {
    Dds(Arc<Dds>),
    Memory(Arc<World>),
}

pub(crate) struct Host {
    pub(crate) backend: Backend,
    pub(crate) platform: Arc<dyn Platform>,
    /// Rings when a node has ended or is given up.
    pub(crate) bell: Arc<Bell>,
    /// The command line, less its parameters.
    arguments: Vec<String>,
    overrides: Overrides,
    /// The process's own thread for the QoS checks.
    qos: Lane,
    pulse: Lane,
    mismatches: Arc<MismatchWatch>,
    /// The threads that serve one node each.
    lanes: Mutex<Vec<Lane>>,
    nodes: Mutex<Vec<Hosted>>,
}

struct Hosted {
    control: Arc<Control>,
    thread: Option<JoinHandle<()>>,
    _registrations: Vec<Registration>,
    _parameter_services: ParameterServices,
}

impl Host {
    /// `connect` is given the arguments that rcl should see.
    pub(crate) fn new(
        arguments: Vec<String>,
        connect: impl FnOnce(&[String]) -> Result<Backend>,
    ) -> Result<Self> {
        let (arguments, overrides) = split_arguments(arguments)?;
        let backend = connect(&arguments)?;
        let platform: Arc<dyn Platform> = match &backend {
            Backend::Dds(dds) => Arc::clone(&dds.platform),
            Backend::Memory(world) => world.clone(),
        };
        let qos = Lane::spawn(&platform, "qos")?;
        Ok(Self {
            mismatches: MismatchWatch::new(&qos),
            qos,
            pulse: Lane::spawn(&platform, "pulse")?,
            backend,
            platform,
            bell: Arc::default(),
            arguments,
            overrides,
            lanes: Mutex::default(),
            nodes: Mutex::default(),
        })
    }

    /// Makes the ROS node, with its callbacks on a new thread that `thread_name` names.
    fn identify(
        &self,
        options: &NodeOptions,
        thread_name: fn(&Names) -> &str,
    ) -> Result<PlainNode> {
        let (arguments, own_overrides) = split_arguments(options.arguments.clone())?;
        let names = Names::new(
            &options.name,
            &options.namespace,
            &arguments,
            &self.arguments,
        )?;
        ensure!(
            self.nodes.lock().iter().all(|node| node.control.name() != names.fully_qualified),
            "this process already has a node named {}; to rename one of several, use -r OLD:__node:=NEW",
            names.fully_qualified
        );
        let mut overrides = self.overrides.clone();
        overrides.extend(own_overrides);
        for text in &options.parameter_texts {
            overrides.load(text.as_bytes(), "parameter_yaml")?;
        }
        for (name, value) in &options.parameters {
            overrides.set(name, value.clone());
        }
        let wire = match &self.backend {
            Backend::Dds(dds) => {
                Wire::Dds(dds.create_node(&options.name, &options.namespace, &arguments)?)
            }
            Backend::Memory(world) => Wire::Memory(world.create_node(&names.fully_qualified)),
        };
        let parameters = Mutex::new(ParameterStore::new(&overrides, &names.fully_qualified));
        let lane = self.spawn_lane(thread_name(&names))?;
        let identity = Identity {
            logger: Logger::new(wire.log_sink(), &self.platform),
            wire,
            names,
            parameters,
        };
        Ok(PlainNode {
            identity: Arc::new(identity),
            lane,
        })
    }

    fn spawn_lane(&self, name: &str) -> Result<Lane> {
        let lane = Lane::spawn(&self.platform, name)?;
        self.lanes.lock().push(lane.clone());
        Ok(lane)
    }

    pub(crate) fn add_plain_node(&self, options: &NodeOptions) -> Result<PlainNode> {
        self.identify(options, |names| &names.name)
            .with_context(|| format!("cannot start the node {}", options.name))
    }

    /// `before_start` sees the node before it can have done anything.
    pub(crate) fn add_node<N: LifecycleNode>(
        &self,
        options: NodeOptions,
        before_start: impl FnOnce(&PlainNode) -> Result,
    ) -> Result<NodeHandle<N>> {
        let name = options.name.clone();
        self.start(options, before_start)
            .with_context(|| format!("cannot start the node {name}"))
    }

    fn start<N: LifecycleNode>(
        &self,
        options: NodeOptions,
        before_start: impl FnOnce(&PlainNode) -> Result,
    ) -> Result<NodeHandle<N>> {
        let io = self.identify(&options, |_| "io")?;
        let lanes = Lanes {
            control: io.on(&self.spawn_lane("control")?),
            pulse: io.on(&self.pulse),
            io: io.clone(),
            actions: Mutex::default(),
            mismatches: Arc::clone(&self.mismatches),
        };
        let mailbox = Mailbox::new();
        let bell = Arc::clone(&mailbox.bell);
        let control = Control::new(lanes, Arc::clone(&bell), Arc::clone(&self.bell).into())?;
        before_start(&io)?;
        let (clock, ticks) = match control.settings.use_sim_time {
            true => Clock::simulated(&io, Arc::clone(&bell))
                .map(|(clock, ticks)| (clock, Some(ticks)))?,
            false => (Clock::system(&self.platform), None),
        };
        let handle = NodeHandle {
            control: Arc::clone(&control),
            mailbox,
        };
        let parameter_services = ParameterServices::of_managed(handle.clone(), clock.clone())?;
        let (mut registrations, shortcut) = control::serve(&control)?;
        registrations.extend(ticks);

        let own = handle.clone();
        let make = move || {
            Box::new(Runner::new(
                Context::new(own, clock, options.resources),
                shortcut,
            )) as _
        };
        let thread = self.platform.spawn(io.name(), bell, Box::new(make))?;
        if control.settings.autostart {
            autostart(&control);
        }
        self.nodes.lock().push(Hosted {
            control,
            thread,
            _registrations: registrations,
            _parameter_services: parameter_services,
        });
        Ok(handle)
    }

    pub(crate) fn controls(&self) -> Vec<Arc<Control>> {
        self.nodes
            .lock()
            .iter()
            .map(|node| Arc::clone(&node.control))
            .collect()
    }

    /// Takes every node to Finalized, and returns the worst way in which one ended. No user code of
    /// theirs runs afterwards, but for that of a node given up as stuck.
    pub(crate) fn finalize(&self) -> Exit {
        let nodes = self.controls();
        // All at once, so that a slow hook in one node does not keep another one Active.
        nodes.iter().rev().for_each(Control::stop);
        let worst = || {
            let mut exits = nodes.iter().map(|node| node.exit());
            exits.try_fold(Exit::Clean, |worst, exit| Some(worst.max(exit?)))
        };
        self.platform
            .block_on(&self.bell, None, worst)
            .unwrap_or(Exit::Clean)
    }

    /// Finalizes the nodes, gives their last messages `linger` to arrive, and ends all threads.
    pub(crate) fn stop(&self, linger: Duration) {
        self.finalize();
        let nodes = std::mem::take(&mut *self.nodes.lock());
        if !nodes.is_empty() {
            let deadline = self.platform.deadline(linger);
            self.platform
                .block_on(&self.bell, Some(deadline), || None::<()>);
        }
        for node in nodes {
            let has_ended = node.control.exit().is_some_and(|exit| exit != Exit::Stuck);
            if let Some(thread) = node.thread.filter(|_| has_ended) {
                let _ = thread.join();
            }
            let actions = node.control.lanes.actions.lock().take();
            self.lanes.lock().extend(actions);
        }
        let lanes = std::mem::take(&mut *self.lanes.lock());
        lanes
            .iter()
            .chain([&self.qos, &self.pulse])
            .for_each(Lane::close);
        if let Backend::Dds(dds) = &self.backend {
            dds.close();
        }
    }
}

/// Configures and then activates, and stops at the first failure, as Nav2 does.
fn autostart(control: &Arc<Control>) {
    let configured = Arc::clone(control);
    let activate = move |result: Result<(), _>| {
        if result.is_ok() && !configured.is_stopping() {
            configured.request(Transition::Activate.into(), Box::new(drop));
        }
    };
    control.request(Transition::Configure.into(), Box::new(activate));
}

//! Graphs.

use std::ffi::c_void;

use crate::copy::Memcpy3D;
use crate::driver::{Driver, destroy, find};
use crate::launch::{CLUSTER_DIMENSION, Shape};
use crate::stream::Work;
use crate::{Code, Handle, Outcome, Refusal, array, give};

/// The first version of `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub shape: Shape,
    pub pointers: *const *const c_void,
    pub extra: *const usize,
}

/// `CUgraphEdgeData`: the port that it comes from, the one that it goes to, its type, and zeros.
pub type EdgeData = [u8; 8];

/// From `CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC`, of `CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC`.
pub const PROGRAMMATIC_EDGE: EdgeData = [1, 0, 1, 0, 0, 0, 0, 0];

#[derive(Clone)]
pub(crate) struct Node {
    handle: Handle,
    after: Vec<Handle>,
    work: Option<Work>,
}

impl Driver {
    unsafe fn add_node(
        &mut self,
        node: *mut Handle,
        graph: Handle,
        after: *const Handle,
        count: usize,
        work: Option<Work>,
    ) -> Outcome {
        // SAFETY: the caller gave that many.
        let (handle, after) = (self.handle(), unsafe { array(after, count) }?.to_vec());
        let nodes = find(&mut self.graphs, graph)?;
        let known = nodes
            .iter()
            .filter(|node| after.contains(&node.handle))
            .count();
        require!(
            known == count,
            InvalidValue,
            "a dependency is repeated, or is no node of this graph"
        );
        nodes.push(Node {
            handle,
            after,
            work,
        });
        // SAFETY: the caller gave a place for it.
        unsafe { give(node, handle) }
    }

    /// A new graph that does this work in order.
    pub(crate) fn chain(&mut self, work: Vec<Work>) -> Handle {
        let (graph, mut nodes) = (self.handle(), Vec::<Node>::new());
        for work in work {
            nodes.push(Node {
                handle: self.handle(),
                after: Vec::from_iter(nodes.last().map(|node| node.handle)),
                work: Some(work),
            });
        }
        self.graphs.insert(graph, nodes);
        graph
    }

    fn add_edge(&mut self, graph: Handle, from: Handle, to: Handle, data: EdgeData) -> Outcome {
        let nodes = find(&mut self.graphs, graph)?;
        let position = |handle| nodes.iter().position(|node| node.handle == handle);
        let (Some(earlier), Some(later)) = (position(from), position(to)) else {
            return Err(Refusal(
                Code::InvalidValue,
                "an end of the edge is no node of this graph".to_owned(),
            ));
        };
        require!(earlier < later, NotSupported, "an edge to an older node");
        let (source, mut target) = (nodes[earlier].work.clone(), nodes[later].clone());
        require!(
            !target.after.contains(&from),
            InvalidValue,
            "the dependency exists already"
        );
        match (data, source, &mut target.work) {
            ([0, 0, 0, 0, 0, 0, 0, 0], ..) => {}
            (PROGRAMMATIC_EDGE, Some(Work::Kernel(_)), Some(Work::Kernel(kernel))) => {
                self.start_early(kernel)?
            }
            _ => {
                return Err(Refusal(
                    Code::InvalidValue,
                    format!("the edge {data:?} is neither plain, nor programmatic between kernels"),
                ));
            }
        }
        target.after.push(from);
        find(&mut self.graphs, graph)?[later] = target;
        Ok(())
    }
}

/// An order that the dependencies allow, as far from the order of recording as they allow.
fn schedule(mut waiting: Vec<Node>) -> Vec<Node> {
    let mut ordered: Vec<Node> = Vec::new();
    let is_ready = |node: &Node, done: &[Node]| {
        node.after
            .iter()
            .all(|&earlier| done.iter().rev().any(|node| node.handle == earlier))
    };
    while let Some(latest) = waiting.iter().rposition(|node| is_ready(node, &ordered)) {
        ordered.push(waiting.remove(latest));
    }
    ordered
}

exports! {
    fn cuGraphCreate(driver, graph: *mut Handle, flags: u32) {
        require!(flags == 0, InvalidValue, "the flags must be 0");
        let handle = driver.handle();
        driver.graphs.insert(handle, Vec::new());
        give(graph, handle)
    }

    fn cuGraphDestroy(driver, graph: Handle) {
        destroy(&mut driver.graphs, graph)
    }

    fn cuGraphAddEmptyNode(driver, node: *mut Handle, graph: Handle, after: *const Handle, count: usize) {
        driver.add_node(node, graph, after, count, None)
    }

    fn cuGraphAddMemcpyNode(driver, node: *mut Handle, graph: Handle, after: *const Handle, count: usize, copy: *const Memcpy3D, context: Handle) {
        require!(driver.contexts.contains_key(&context), InvalidValue, "{context:#x} is no context");
        let work = driver.checked_copy(&array(copy, 1)?[0])?;
        driver.add_node(node, graph, after, count, Some(work))
    }

    fn cuGraphAddKernelNode(driver, node: *mut Handle, graph: Handle, after: *const Handle, count: usize, kernel: *const KernelNode) {
        let &KernelNode { function, shape, pointers, extra } = &array(kernel, 1)?[0];
        let kernel = driver.checked_kernel(function, shape, pointers, extra)?;
        driver.add_node(node, graph, after, count, Some(Work::Kernel(kernel)))
    }

    fn cuGraphKernelNodeSetAttribute(driver, node: Handle, id: u32, value: *const [u32; 3]) {
        require!(id == CLUSTER_DIMENSION, NotSupported, "node attribute {id}");
        let cluster = array(value, 1)?[0];
        let mut graphs = std::mem::take(&mut driver.graphs);
        let outcome = match graphs.values_mut().flatten().find(|known| known.handle == node) {
            Some(Node { work: Some(Work::Kernel(kernel)), .. }) => driver.set_cluster(kernel, cluster),
            _ => Err(Refusal(Code::InvalidValue, format!("{node:#x} is no kernel node"))),
        };
        driver.graphs = graphs;
        outcome
    }

    fn cuGraphAddDependencies_v2(driver, graph: Handle, from: *const Handle, to: *const Handle, data: *const EdgeData, count: usize) {
        let (from, to) = (array(from, count)?, array(to, count)?);
        let data = array(data, if data.is_null() { 0 } else { count })?;
        (0..count).try_for_each(|edge| driver.add_edge(graph, from[edge], to[edge], data.get(edge).copied().unwrap_or_default()))
    }

    fn cuGraphInstantiateWithFlags(driver, executable: *mut Handle, graph: Handle, flags: u64) {
        driver.current()?;
        require!(flags == 0, NotSupported, "instantiation flags");
        let (handle, nodes) = (driver.handle(), schedule(find(&mut driver.graphs, graph)?.clone()));
        driver.executables.insert(handle, nodes);
        give(executable, handle)
    }

    fn cuGraphExecDestroy(driver, executable: Handle) {
        destroy(&mut driver.executables, executable)
    }

    fn cuGraphLaunch(driver, executable: Handle, stream: Handle) {
        driver.forbid_if_captured(stream, Code::CaptureUnsupported)?;
        let nodes = find(&mut driver.executables, executable)?.clone();
        driver.queue(stream, nodes.into_iter().filter_map(|node| node.work))
    }
}

"""Taking out of a converted TFLite file what does nothing but cost time or space."""

from ai_edge_litert import schema_py_generated as schema


def tidy(model: schema.ModelT) -> None:
    for number, graph in enumerate(model.subgraphs):
        sources = _drop_whole_slices(model, graph)
        for signature in model.signatureDefs:
            for port in signature.outputs if signature.subgraphIndex == number else ():
                port.tensorIndex = sources.get(port.tensorIndex, port.tensorIndex)
    _drop_blanks(model)


def _drop_blanks(model: schema.ModelT) -> None:
    """Names, empty buffers and empty quantisation tables are a good part of a small file."""
    # Buffer 0 is empty, and is meant for all the tensors that have no data.
    kept = [0, *(old for old, buffer in enumerate(model.buffers) if buffer.data is not None)]
    numbers = {old: new for new, old in enumerate(kept)}
    model.buffers = [model.buffers[old] for old in kept]
    tensors = [tensor for graph in model.subgraphs for tensor in graph.tensors or ()]
    for owner in [*tensors, *model.metadata]:
        owner.buffer = numbers.get(owner.buffer, 0)
    for tensor in tensors:
        tensor.name = None
        if tensor.quantization and tensor.quantization.scale is None:
            tensor.quantization = None


def _drop_whole_slices(model: schema.ModelT, graph: schema.SubGraphT) -> dict[int, int]:
    """Each `x[:, None]` leaves one behind. Returns the tensor that stands in for each result."""
    sources: dict[int, int] = {}
    kept = []
    for op in graph.operators or ():
        op.inputs = [sources.get(tensor, tensor) for tensor in op.inputs]
        if _is_whole_slice(model, graph, op) and op.inputs[0] not in graph.outputs:
            sources[op.outputs[0]] = op.inputs[0]
            graph.outputs = [sources.get(tensor, tensor) for tensor in graph.outputs]
        else:
            kept.append(op)
    graph.operators = kept
    return sources


def _is_whole_slice(model: schema.ModelT, graph: schema.SubGraphT, op: schema.OperatorT) -> bool:
    if model.operatorCodes[op.opcodeIndex].builtinCode != schema.BuiltinOperator.STRIDED_SLICE:
        return False
    source, _, _, strides = (graph.tensors[tensor] for tensor in op.inputs)
    options, steps = op.builtinOptions, model.buffers[strides.buffer].data
    return (
        options.beginMask == options.endMask == (1 << len(source.shape)) - 1
        and not (options.shrinkAxisMask or options.newAxisMask or options.ellipsisMask)
        and steps is not None
        and set(steps.view("<i4")) == {1}
    )

"""Taking out of a converted TFLite file what does nothing but cost time or space."""

from ai_edge_litert import schema_py_generated as schema


def tidy(model: schema.ModelT) -> None:
    for number, graph in enumerate(model.subgraphs):
        sources = _drop_whole_slices(model, graph)
        for signature in model.signatureDefs:
            for port in signature.outputs if signature.subgraphIndex == number else ():
                port.tensorIndex = sources.get(port.tensorIndex, port.tensorIndex)
        for tensor in graph.tensors or ():  # The converter's names are a good part of a small file.
            tensor.name = b""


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

package cushim

import (
	"errors"

	"cushim/generated/cuda"
)

// A Graph is captured work, ready to launch any number of times. It keeps the buffers, modules,
// slices and functions that the work uses, also after they are closed.
type Graph struct{ *Object[cuda.CUgraphExec] }

// Capture makes a graph of the work that record queues on the stream it is given. That stream is
// closed afterwards. Other goroutines may go on using the context meanwhile, but must not
// synchronize it.
func (c *Context) Capture(record func(s *Stream) error) (*Graph, error) {
	// Any use of the default stream would ruin the capture of a stream that runs in order with it.
	stream, err := c.newStream(cuda.CU_STREAM_NON_BLOCKING)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	exec, err := create(stream.Object, func(exec *cuda.CUgraphExec, ref *cuda.Cushim_ref) error {
		return stream.hold(func(handle cuda.CUstream) error {
			return capture(handle, func() error { return record(stream) }, exec, ref)
		})
	})
	if err != nil {
		return nil, err
	}
	return &Graph{exec}, nil
}

// In the relaxed mode, record may allocate.
func capture(stream cuda.CUstream, record func() error, exec *cuda.CUgraphExec, ref *cuda.Cushim_ref) (err error) {
	if err := cuda.CuStreamBeginCapture(stream, cuda.CU_STREAM_CAPTURE_MODE_RELAXED); err != nil {
		return err
	}
	recorded := false
	defer func() { // also after a panic
		var graph cuda.CUgraph
		var graphRef cuda.Cushim_ref
		err = errors.Join(err, cuda.CuStreamEndCapture_owned(stream, &graph, &graphRef))
		if recorded && err == nil {
			err = cuda.CuGraphInstantiate_owned(exec, graph, 0, ref)
		}
		releaseLater(graphRef)
	}()
	err = record()
	recorded = true
	return err
}

// Launch queues the graph's work on a stream.
func (g *Graph) Launch(s *Stream) error {
	return both(g.Object, s.Object, cuda.CuGraphLaunch)
}

package cushim

import (
	"errors"
	"fmt"
	"runtime"
	"time"
	"unsafe"

	"cushim/generated/cuda"
)

// A Stream is a queue of work for the GPU.
type Stream struct {
	*Object[cuda.CUstream]
	device cuda.CUdevice
}

// NewStream makes a stream. Read, Write and Kernel.Launch use the context's default stream, which
// runs in order with every stream made here.
func (c *Context) NewStream() (*Stream, error) { return c.newStream(cuda.CU_STREAM_DEFAULT) }

func (c *Context) newStream(flags cuda.CUstream_flags) (*Stream, error) {
	stream, err := create(c.Object, func(stream *cuda.CUstream, ref *cuda.Cushim_ref) error {
		return cuda.CuStreamCreate_owned(stream, uint32(flags), ref)
	})
	if err != nil {
		return nil, err
	}
	return &Stream{stream, c.device}, nil
}

// Synchronize waits for the stream's work.
func (s *Stream) Synchronize() error { return s.Do(cuda.CuStreamSynchronize) }

// Call queues f, which the stream's later work waits for. It runs on a thread of the driver's, and
// may close objects but make no other use of CUDA. A panic in it is logged.
func (s *Stream) Call(f func()) error {
	return s.Do(func(stream cuda.CUstream) error {
		function, data := cuda.Bind(f)
		return cuda.CuLaunchHostFunc_closure(stream, function, data, 0, cuda.Drop, nil)
	})
}

// copying keeps a buffer and Go memory for as long as the work that queue gives the stream may use them.
func (s *Stream) copying(buffer queuedOperand, memory unsafe.Pointer, queue func(cuda.CUstream) error) error {
	return s.Do(func(stream cuda.CUstream) error {
		pin, err := own(memory)
		if err != nil {
			return err
		}
		defer releaseLater(pin)
		if err := queue(stream); err != nil {
			return err
		}
		return errors.Join(keep(pin, stream), buffer.queuedOn(stream, s.device))
	})
}

// keep makes an object outlive the stream's present work. Failing that, it waits for the work.
func keep(ref cuda.Cushim_ref, stream cuda.CUstream) error {
	if cuda.Cushim_keep(ref, *(*unsafe.Pointer)(unsafe.Pointer(&stream))) == nil {
		return nil
	}
	return cuda.CuStreamSynchronize(stream) // under capture this ruins the graph, which is then never launched
}

// own pins memory until the ref's object is destroyed.
func own(memory unsafe.Pointer) (ref cuda.Cushim_ref, err error) {
	var pinner runtime.Pinner
	var drop, data unsafe.Pointer
	unpin := func() {
		pinner.Unpin()
		cuda.Unbind(data)
	}
	pinner.Pin(memory)
	drop, data = cuda.Bind(unpin)
	explanation := cuda.Explain(func() { ref = cuda.Cushim_own(0, drop, data) })
	if ref == 0 {
		unpin()
		return 0, fmt.Errorf("cushim_own: %s", explanation)
	}
	return ref, nil
}

// An Event is a point in a stream's work.
type Event struct{ *Object[cuda.CUevent] }

// Record gives the point that the stream reaches after the work queued so far.
func (s *Stream) Record() (*Event, error) {
	event, err := create(s.Object, func(event *cuda.CUevent, ref *cuda.Cushim_ref) error {
		return cuda.CuEventCreate_owned(event, uint32(cuda.CU_EVENT_DEFAULT), ref)
	})
	if err != nil {
		return nil, err
	}
	if err := both(s.Object, event, func(stream cuda.CUstream, event cuda.CUevent) error {
		return cuda.CuEventRecord(event, stream)
	}); err != nil {
		_ = event.Close() // the first error is the cause
		return nil, err
	}
	return &Event{event}, nil
}

// Wait makes the stream's later work wait for the event.
func (s *Stream) Wait(e *Event) error {
	return both(s.Object, e.Object, func(stream cuda.CUstream, event cuda.CUevent) error {
		return cuda.CuStreamWaitEvent(stream, event, 0)
	})
}

// Synchronize waits until the event is reached.
func (e *Event) Synchronize() error { return e.Do(cuda.CuEventSynchronize) }

// Done tells whether the event has been reached.
func (e *Event) Done() (bool, error) {
	err := e.Do(cuda.CuEventQuery)
	if errors.Is(err, cuda.CUDA_ERROR_NOT_READY) {
		return false, nil
	}
	return err == nil, err
}

// Since is the time between two events that have both been reached.
func (e *Event) Since(start *Event) (time.Duration, error) {
	var milliseconds float32
	err := both(start.Object, e.Object, func(start, end cuda.CUevent) error {
		return cuda.CuEventElapsedTime_v1(&milliseconds, start, end)
	})
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), err
}

// both is Do for a, with b held too.
func both[A, B Handle](a *Object[A], b *Object[B], f func(A, B) error) error {
	return a.Do(func(first A) error {
		return b.hold(func(second B) error { return f(first, second) })
	})
}

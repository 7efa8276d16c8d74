package cushim_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"cushim"
)

const workers, steps = 64, 100

// together runs all the workers from one start, and waits for them.
func together(work func(worker int)) {
	var group sync.WaitGroup
	start := make(chan struct{})
	for worker := range workers {
		group.Go(func() {
			<-start
			work(worker)
		})
	}
	close(start)
	group.Wait()
}

// A slot's objects are shared: any worker may use, close or replace them at any time.
type slot struct {
	buffer atomic.Pointer[cushim.Buffer[float32]]
	stream atomic.Pointer[cushim.Stream]
}

type stress struct {
	t                          *testing.T
	gpu                        *cushim.Context
	scale                      *cushim.Kernel
	slots                      [16]slot
	queued, called, used, lost atomic.Int64
}

// note accepts the one error that a lost race may give.
func (s *stress) note(err error) {
	switch {
	case err == nil:
		s.used.Add(1)
	case errors.Is(err, cushim.ErrClosed):
		s.lost.Add(1)
	default:
		s.t.Error(err)
	}
}

// fill leaves the slot's old objects to the collector. A buffer holds the number of its slot.
func (s *stress) fill(i int) {
	s.slots[i].buffer.Store(must(cushim.Upload(s.gpu, []float32{float32(i)})))
	s.slots[i].stream.Store(must(s.gpu.NewStream()))
}

func (s *stress) step(random *rand.Rand) {
	i := random.IntN(len(s.slots))
	buffer, stream := s.slots[i].buffer.Load(), s.slots[i].stream.Load()
	switch random.IntN(10) {
	case 0, 1:
		s.fill(i)
	case 2:
		check(errors.Join(buffer.Close(), stream.Close()))
	case 3, 4:
		values, err := buffer.Read()
		if s.note(err); err == nil {
			wantValues(s.t, values, float32(i))
		}
	case 5:
		s.note(s.scale.Launch(cushim.Threads(1).On(stream), buffer, float32(1), int32(1)))
	case 6:
		s.note(buffer.WriteAsync(stream, []float32{float32(i)}))
	case 7, 8:
		closes, collects := random.IntN(4) == 0, random.IntN(100) == 0
		err := stream.Call(func() {
			if closes {
				s.note(buffer.Close())
			}
			if collects {
				runtime.GC()
			}
			s.called.Add(1)
		})
		if s.note(err); err == nil {
			s.queued.Add(1)
		}
	case 9:
		if random.IntN(25) == 0 {
			runtime.GC()
		} else if random.IntN(10) == 0 {
			s.graphOutlivesItsBuffers()
		}
	}
	runtime.Gosched()
}

func (s *stress) graphOutlivesItsBuffers() {
	module, scale := loadScale(s.gpu)
	closed, dropped := must(cushim.Upload(s.gpu, []float32{1})), must(cushim.Upload(s.gpu, []float32{1}))
	result := make([]float32, 3)
	graph := must(s.gpu.Capture(func(stream *cushim.Stream) error {
		one := cushim.Threads(1).On(stream)
		return errors.Join(
			scale.Launch(one, closed, float32(2), int32(1)), closed.ReadAsync(stream, result[0:1]),
			scale.Launch(one, dropped, float32(3), int32(1)), dropped.ReadAsync(stream, result[1:2]),
			stream.Call(func() { result[2]++ }))
	}))
	check(errors.Join(closed.Close(), module.Close()))
	runtime.GC()
	check(cushim.Flush())
	stream := must(s.gpu.NewStream())
	check(errors.Join(graph.Launch(stream), graph.Launch(stream), stream.Synchronize()))
	wantValues(s.t, result, 4, 9, 2)
	check(graph.Close()) // the driver leaks a user object for a graph that a reset destroys
}

func (s *stress) round(seed uint64) {
	_, s.scale = loadScale(s.gpu)
	for i := range s.slots {
		s.fill(i)
	}
	together(func(worker int) {
		random := rand.New(rand.NewPCG(seed, uint64(worker)))
		for range steps {
			s.step(random)
		}
	})
	s.graphOutlivesItsBuffers()
	check(s.gpu.Synchronize())
}

// reset races with closes and cleanups, and kills the objects that are left.
func (s *stress) reset() {
	survivor := must(cushim.Alloc[float32](s.gpu, 1))
	together(func(worker int) {
		switch slot := &s.slots[worker%len(s.slots)]; worker {
		case workers / 2:
			check(s.gpu.Reset())
		case 0:
			runtime.GC()
		default:
			check(errors.Join(slot.buffer.Load().Close(), slot.stream.Load().Close()))
		}
	})
	s.gpu = must(cushim.Open(0))
	heir := must(cushim.Upload(s.gpu, []float32{7})) // may have the survivor's address
	wantError(s.t, survivor.Write([]float32{0}), cushim.ErrClosed)
	check(survivor.Close())
	wantValues(s.t, must(heir.Read()), 7)
}

func TestStress(t *testing.T) {
	s := &stress{t: t, gpu: open(t)}
	s.round(1)
	s.reset()
	s.round(2)
	queued, called, used, lost := s.queued.Load(), s.called.Load(), s.used.Load(), s.lost.Load()
	if called != queued || called == 0 || used == 0 || lost == 0 {
		t.Fail()
	}
	t.Logf("%d of %d callbacks ran; %d uses won their race with a close, and %d lost", called, queued, used, lost)
}

package toy

import (
	"errors"
	"io"
	"log"
	"testing"
	"unsafe"

	_ "cushim/generated/cuda"
)

func want[T comparable](t *testing.T, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("got %v, want %v", got, wanted)
	}
}

func TestFields(t *testing.T) {
	var mixed ToyMixed
	mixed.Negative().Set(-1000)
	want(t, ToyFill(&mixed, 0), nil)
	want(t, mixed.Type, 't')
	want(t, mixed.Small().Get(), 5)
	want(t, mixed.Negative().Get(), -1001)
	want(t, *mixed.High(), 7)
	want(t, *mixed.Id(), 7<<16)
	want(t, *mixed.Weight.Total(), 0.5)
}

func TestValues(t *testing.T) {
	var weight ToyWeight
	*weight.Weights() = [2]float32{1, 2}
	weight = ToySwap(weight)
	want(t, *weight.Weights(), [2]float32{2, 1})
	want(t, ToyNext(TOY_NOBODY), 2)
	want(t, TOY_TEXT, "a \"$\"\n")
	want(t, Has("toySwap") && !Has("toyAbsent"), true)
}

func TestStatuses(t *testing.T) {
	want(t, errors.Is(ToyFill(new(ToyMixed), -3), TOY_MISSING), true)
	want(t, ToyFill(new(ToyMixed), -99).Error(), "toyFill: toyStatus(-99)")
}

func TestClosures(t *testing.T) {
	var result float64
	function, data := Bind_toyVisitor(func(weight ToyWeight, ends *int32) float64 {
		return *weight.Total() + float64(unsafe.Slice(ends, 2)[1])
	})
	want(t, ToyVisit_closure(function, data, &result, 0, Drop, nil), nil)
	want(t, result, 4.5)

	log.SetOutput(io.Discard)
	function, data = Bind_toyVisitor(func(ToyWeight, *int32) float64 { panic("on purpose") })
	want(t, ToyVisit_closure(function, data, &result, 0, Drop, nil), nil)
	want(t, result, 0)
}

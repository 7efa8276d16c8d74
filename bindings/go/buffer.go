package cushim

import (
	"fmt"
	"math"
	"reflect"
	"runtime"
	"unsafe"

	"cushim/generated/cuda"
)

// A Buffer is an array in device memory. T is a number, or an array or struct of them.
type Buffer[T any] struct {
	*Object[cuda.CUdeviceptr]
	length int
	device cuda.CUdevice
}

// Alloc makes a buffer of so many elements, whose values are undefined. If the device is full, it
// first runs the collector and waits for the buffers that were unreachable.
func Alloc[T any](c *Context, length int) (*Buffer[T], error) {
	element := reflect.TypeFor[T]()
	if !isPlain(element) {
		return nil, fmt.Errorf("cushim: a buffer cannot hold %v, which is more than numbers", element)
	}
	if length < 0 || length > math.MaxInt/max(int(element.Size()), 1) {
		return nil, fmt.Errorf("cushim: a buffer cannot have %d elements of %v", length, element)
	}
	size := max(uint(length)*uint(element.Size()), 1) // the driver refuses 0
	memory, err := create(c.Object, func(address *cuda.CUdeviceptr, ref *cuda.Cushim_ref) error {
		return cuda.CuMemAlloc_owned(address, size, ref)
	})
	if err != nil {
		return nil, err
	}
	return &Buffer[T]{memory, length, c.device}, nil
}

// Upload makes a buffer that holds a copy of the values.
func Upload[T any](c *Context, values []T) (*Buffer[T], error) {
	buffer, err := Alloc[T](c, len(values))
	if err != nil {
		return nil, err
	}
	if err := buffer.Write(values); err != nil {
		_ = buffer.Close() // the first error is the cause
		return nil, err
	}
	return buffer, nil
}

// Len is the number of elements.
func (b *Buffer[T]) Len() int { return b.length }

// Write copies values to the start of the buffer, after the work queued on the context's streams.
func (b *Buffer[T]) Write(values []T) error {
	return b.transfer(values, cuda.CuMemcpyHtoD)
}

// ReadInto fills values from the start of the buffer, after the work queued on the context's streams.
func (b *Buffer[T]) ReadInto(values []T) error {
	return b.transfer(values, func(device cuda.CUdeviceptr, host unsafe.Pointer, size uint) error {
		return cuda.CuMemcpyDtoH(host, device, size)
	})
}

// Read is ReadInto for all the elements and a new slice.
func (b *Buffer[T]) Read() ([]T, error) {
	values := make([]T, b.length)
	if err := b.ReadInto(values); err != nil {
		return nil, err
	}
	return values, nil
}

// WriteAsync queues a Write. Leave the values alone until the stream has done it. A graph that
// captures it keeps the slice, and reads it at each launch.
func (b *Buffer[T]) WriteAsync(s *Stream, values []T) error {
	return b.transfer(values, func(device cuda.CUdeviceptr, host unsafe.Pointer, size uint) error {
		return s.copying(b, host, func(stream cuda.CUstream) error {
			return cuda.CuMemcpyHtoDAsync(device, host, size, stream)
		})
	})
}

// ReadAsync queues a ReadInto. The values are there once the stream has done it. A graph that
// captures it keeps the slice, and fills it at each launch.
func (b *Buffer[T]) ReadAsync(s *Stream, values []T) error {
	return b.transfer(values, func(device cuda.CUdeviceptr, host unsafe.Pointer, size uint) error {
		return s.copying(b, host, func(stream cuda.CUstream) error {
			return cuda.CuMemcpyDtoHAsync(host, device, size, stream)
		})
	})
}

func (b *Buffer[T]) transfer(values []T, move func(cuda.CUdeviceptr, unsafe.Pointer, uint) error) error {
	if len(values) > b.length {
		return fmt.Errorf("cushim: the slice has %d elements, and the buffer only %d", len(values), b.length)
	}
	return b.Do(func(device cuda.CUdeviceptr) error {
		host, size := bytesOf(values)
		if size == 0 {
			return nil
		}
		return move(device, host, size)
	})
}

// A queuedOperand is told of each stream that has been given work on it.
type queuedOperand interface {
	queuedOn(stream cuda.CUstream, device cuda.CUdevice) error
}

// A release waits only for the work of the buffer's own context.
func (b *Buffer[T]) queuedOn(stream cuda.CUstream, device cuda.CUdevice) error {
	if device == b.device {
		return nil
	}
	defer runtime.KeepAlive(b)
	return keep(b.ref, stream)
}

// isPlain tells whether any bytes are a value of the type, as far as the collector cares.
func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if !isPlain(t.Field(i).Type) {
				return false
			}
		}
		return true
	}
	return reflect.Bool <= t.Kind() && t.Kind() <= reflect.Complex128
}

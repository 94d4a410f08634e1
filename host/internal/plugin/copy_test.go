package plugin

import "testing"

func TestBulkCopiesCrossBothWays(t *testing.T) {
	// The reply is the middle of a block, by way of the guest's memory.
	wantOutput(t, 42)(watGuest{call: `
		(call $block_read (i64.add (call $block_from <<..{"output":42}..>>) (i64.const 2)) (i32.const 100) (i32.const 13))
		(call $return (call $block_from (i32.const 100) (i32.const 13)))`}.run(t))
	wantOutput(t, 0)(watGuest{call: `
		(call $block_read (i64.const 0) (i32.const -1) (i32.const 0))
		(call $number (i32.wrap_i64 (call $block_from (i32.const -1) (i32.const 0))))`}.run(t))
}

func TestBulkCopiesStayInBounds(t *testing.T) {
	for call, want := range map[string]error{
		`(drop (call $block_from (i32.const 131071) (i32.const 2)))`:               errOutsideMemory,
		`(drop (call $block_from (i32.const -1) (i32.const -1)))`:                  errOutsideMemory,
		`(call $block_read (call $input_offset) (i32.const 131071) (i32.const 2))`: errOutsideMemory,
		`(call $block_read (call $input_offset) (i32.const 0) (i32.const 100000))`: errOutOfBounds,
		`(call $block_read (i64.const -1) (i32.const 0) (i32.const 2))`:            errOutOfBounds,
	} {
		_, err := watGuest{call: call}.run(t)
		wantError(t, err, want.Error())
	}
}

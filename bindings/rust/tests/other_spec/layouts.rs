//! The target's output for tests/generator/cases/language agrees with C, whose side is fill.c there.
//! run-tests builds it.

include!(env!("GENERATED"));

unsafe extern "C" {
    fn fill(mixed: *mut demoMixed, packed: *mut demoPacked, bits: *mut demoBits);
    fn has_other_bits(bits: *const demoBits) -> i32;
}

fn main() {
    let (mut mixed, mut packed, mut bits) = Default::default();
    unsafe {
        fill(&mut mixed, &mut packed, &mut bits);
        let (mut mixed, mut packed, mut bits): (demoMixed, demoPacked, demoBits) =
            (mixed, packed, bits);
        assert_eq!(
            (mixed.kind, *mixed.low(), mixed.named.code),
            (1, 2, [4, 5, 6])
        );
        assert_eq!(mixed.anonymous1.anonymous1.high, 3);
        assert_eq!((packed.second().read_unaligned(), packed.third), (-8, 9));
        assert_eq!(
            (bits.a(), bits.b(), bits.c(), bits.after),
            (5, -12, true, 13)
        );
        bits.set_a(2);
        bits.set_b(63);
        bits.set_c(false);
        assert_eq!(has_other_bits(&bits), 1);
    }
    assert_eq!(DEMO_TEXT, b"a \"$\"\n\0");
    assert_eq!((DEMO_HALF, DEMO_WHOLE, DEMO_END as isize), (0.5, 2.0, -1));
    assert_eq!(
        (DEMO_WORSE.name(), demoStatus(99).name()),
        (Some("DEMO_BAD"), None)
    );
}

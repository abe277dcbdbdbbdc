//! Every instruction set writes the same words and gives the same answers.

use std::ops::Deref;

use fastrand::Rng;

use super::{End, Index, Stored, Writer};
use crate::machine::cpu::Cpu;
use crate::target::Target;

impl Stored for &Vec<u8> {
    fn read(self, offset: u64, len: usize) -> Option<impl Deref<Target = [u8]>> {
        self.get(offset as usize..offset as usize + len)
    }
}

#[test]
fn every_cpu_agrees() {
    let makers: [fn(&mut Rng) -> Vec<u8>; 3] = [
        |rng| rng.u64(..).to_be_bytes().to_vec(),
        |rng| format!("user{:012}", rng.u64(..1_000_000_000_000)).into_bytes(),
        |rng| format!("v/{}/follows/{}", rng.u64(..900).pow(3), rng.u32(..)).into_bytes(),
    ];
    let mut rng = Rng::with_seed(1);
    for (make, target) in makers.into_iter().zip([
        Target::Fpp(0.1),
        Target::BitsPerKey(7.0),
        Target::BitsPerKey(16.0),
    ]) {
        let mut keys = Vec::from_iter((0..8000).map(|_| make(&mut rng)));
        keys.sort();
        let outcome = |cpu| {
            let mut writer = Writer::new(target, cpu);
            assert!(keys.iter().step_by(2).all(|key| writer.add(key)));
            let stated = writer.finish();
            let index = Index { stated: &stated, words: &writer.output };
            let answer = |key: &Vec<u8>| index.meets(cpu, key, (key, End::Included)).unwrap();
            (Vec::from_iter(keys.iter().map(answer)), stated, writer.output)
        };
        let portable = outcome(Cpu::Portable);
        assert!(portable.0.iter().step_by(2).all(|&is_maybe| is_maybe));
        let refused = portable.0.iter().filter(|&&is_maybe| !is_maybe).count();
        assert!(refused > 400, "{target:?} refused {refused} of 4,000 absent keys");
        assert!(Cpu::all().all(|cpu| outcome(cpu) == portable));
    }
}

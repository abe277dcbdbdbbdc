//! The payload of the sketch section.

use super::number;

/// The 16,384 registers of the sketch of `hashes`.
pub fn registers(hashes: &[u64]) -> Vec<u8> {
    let mut registers = vec![0; 1 << 14];
    for &hash in hashes {
        let register = &mut registers[(hash >> 50) as usize];
        *register = ((hash << 14).leading_zeros().min(50) as u8 + 1).max(*register);
    }
    registers
}

pub fn encode_sketch(registers: &[u8]) -> Vec<u8> {
    let rank = |index: usize| u32::from(registers[index]);
    let used: Vec<usize> = (0..1 << 14).filter(|&index| rank(index) > 0).collect();
    let dense = used.len() >= 4096;
    let groups: Vec<u32> = if dense {
        (0..4096).map(|group| (0..4).map(|i| rank(4 * group + i) << (6 * i)).sum()).collect()
    } else {
        used.into_iter().map(|index| (index as u32) << 6 | rank(index)).collect()
    };
    let mut payload = vec![14, dense.into()];
    groups.iter().for_each(|group| payload.extend(&group.to_le_bytes()[..3]));
    payload
}

pub fn decode_sketch(payload: &[u8]) -> Option<Vec<u8>> {
    let mut registers = vec![0; 1 << 14];
    for (index, group) in payload.get(2..)?.chunks(3).map(number).enumerate() {
        if payload[1] == 0 {
            *registers.get_mut(group as usize >> 6)? = group as u8 & 63;
        } else {
            for i in 0..4 {
                *registers.get_mut(4 * index + i)? = (group >> (6 * i)) as u8 & 63;
            }
        }
    }
    let valid = registers.iter().all(|&rank| rank <= 51) && encode_sketch(&registers) == payload;
    valid.then_some(registers)
}

/// The distinct keys that a sketch's registers stand for.
pub fn estimate(registers: &[u8]) -> f64 {
    let m = registers.len() as f64;
    let x = registers.iter().filter(|&&rank| rank == 0).count() as f64 / m;
    if x == 1.0 {
        return 0.0;
    }
    let sigma = x + (1..30).map(|j| x.powi(1 << j) * 2f64.powi(j - 1)).sum::<f64>();
    let used = registers.iter().filter(|&&rank| rank > 0).map(|&rank| 0.5f64.powi(rank.into()));
    m * m / (2.0 * std::f64::consts::LN_2 * (m * sigma + used.sum::<f64>()))
}

use serde_json::Value;

const SUFFIXES: [(&str, f64); 15] = [
    ("Ki", 1024.0),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("Pi", (1u64 << 50) as f64),
    ("Ei", (1u64 << 60) as f64),
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
];

/// A Kubernetes quantity in a form that is the same however it is spelt.
pub(super) fn in_thousandths(quantity: &Value) -> Option<i128> {
    let amount = match quantity {
        Value::String(text) => {
            let scaled = SUFFIXES.iter().find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, *scale)));
            let (number, scale) = scaled.unwrap_or((text, 1.0));
            number.parse::<f64>().ok()? * scale
        }
        number => number.as_f64()?,
    };
    Some((amount * 1000.0).round() as i128)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_of_one_amount_agree() {
        let same = [json!(["500m", 0.5]), json!(["1536Mi", "1.5Gi"]), json!(["1k", "1e3"]), json!(["2", 2])];
        for pair in same {
            assert_eq!(in_thousandths(&pair[0]).unwrap(), in_thousandths(&pair[1]).unwrap(), "{pair}");
        }
        assert_ne!(in_thousandths(&json!("1M")), in_thousandths(&json!("1Mi")));
        assert_eq!(in_thousandths(&json!("lots")), None);
    }
}

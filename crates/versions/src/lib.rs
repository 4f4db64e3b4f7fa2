//! Operand versions, lenient semver and replacement chains.

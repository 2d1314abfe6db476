//! Fits against quadrature, and awkward tables.

mod columns;
mod posterior;

<storage>
  Carts are stored in PostgreSQL, table `carts`.
</storage>

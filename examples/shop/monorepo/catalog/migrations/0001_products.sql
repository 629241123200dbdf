CREATE TABLE products (name text PRIMARY KEY, price integer NOT NULL);
INSERT INTO products VALUES ('shears', 2450), ('gloves', 900), ('twine', 350);

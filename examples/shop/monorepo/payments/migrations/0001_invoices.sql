CREATE TABLE invoices (id serial PRIMARY KEY, total integer NOT NULL);
